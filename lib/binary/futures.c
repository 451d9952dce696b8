#include "binary/futures.h"

#include "arch/stub.h"
#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/pointers.h"
#include "binary/symbols.h"

#include <dwarf.h>

enum { MAX_NESTING = 512 };

struct future_table {
	struct {
		char *key; // A closure's plain name.
		enum future value;
	} * kinds;	  // map: all the closures that DWARF describes
	uint64_t *panics; // array: the function that ends a future which is polled once too often, and pointers to it
};

static void note_function(struct future_table *table, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *simple = dwarf_diename(die);
	struct name name = { .raw = dwarf_formstring(dwarf_attr(die, DW_AT_linkage_name, &attribute)) };
	if (!simple || *simple != '{' || !name.raw)
		return;
	enum future kind = text_starts(simple, "{async_fn#")	  ? FUTURE_FUNCTION
			   : text_starts(simple, "{async_block#") ? FUTURE_BLOCK
								  : FUTURE_NONE;
	// In the older mangling, all the closures of a function have one name.
	if (kind || shgeti(table->kinds, name_plain(&name)) < 0)
		shput(table->kinds, name_plain(&name), kind);
	name_release(&name);
}

static void walk_namespace(struct future_table *table, Dwarf_Die *parent, unsigned nesting)
{
	Dwarf_Die die;
	if (nesting == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_namespace)
			walk_namespace(table, &die, nesting + 1);
		else if (dwarf_tag(&die) == DW_TAG_subprogram)
			note_function(table, &die);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void release_future_table(struct binary *bin)
{
	struct future_table *table = TAKE(bin->futures);
	shfree(table->kinds);
	arrfree(table->panics);
	free(table);
}

static struct future_table *future_table(struct binary *bin)
{
	if (bin->futures)
		return bin->futures;
	struct future_table *table = bin->futures = NEW(struct future_table);
	arrput(bin->releases, release_future_table);
	sh_new_strdup(table->kinds);
	Dwarf *dwarf = binary_dwarf(bin);
	Dwarf_Die die, split;
	uint8_t type;
	for (Dwarf_CU *unit = NULL; dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, &split) == 0;)
		walk_namespace(table, type == DW_UT_skeleton && split.addr ? &split : &die, 0);
	struct symbol *symbols = binary_symbols(bin);
	FOR_EACH(symbol, symbols) {
		if (!strstr(symbol->name.raw, "28panic_const_async_fn_resumed"))
			continue;
		SCOPED(array_free) uint64_t *slots = binary_pointers_to(bin, symbol->span.start);
		arrput(table->panics, symbol->span.start);
		FOR_EACH(slot, slots)
			arrput(table->panics, *slot);
	}
	return table;
}

static bool refers_to(const struct binary *bin, struct span code, const uint64_t *targets)
{
	struct insn insn;
	size_t size;
	const uint8_t *bytes = binary_code(bin, code.start, &size);
	size = targets ? LESSER(size, code.end - code.start) : 0;
	for (size_t at = 0; at < size && arch_decode(bytes + at, size - at, code.start + at, &insn); at += insn.size)
		FOR_EACH(target, targets)
			if (insn.target == *target || arch_operand_address(&insn) == *target)
				return true;
	return false;
}

enum future binary_future_kind(struct binary *bin, struct name *closure, struct span code)
{
	struct future_table *table = future_table(bin);
	ptrdiff_t known = shgeti(table->kinds, name_plain(closure));
	if (known >= 0)
		return table->kinds[known].value;
	return refers_to(bin, code, table->panics) ? FUTURE_EITHER : FUTURE_NONE;
}

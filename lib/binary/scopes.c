#include "binary/scopes.h"

#include "binary/entries.h"

struct function_span {
	struct span span;
	uint64_t entry;
	Dwarf_Die die;
};

// libdw's own search reads a whole unit for each address, and cannot read the ranges of a split one.
struct scope_table {
	struct {
		struct unit *key;
		struct function_span *value; // array, sorted
	} * units;			     // map
};

static void release_scope_table(struct binary *bin)
{
	struct scope_table *table = TAKE(bin->scopes);
	for (ptrdiff_t i = 0; i < hmlen(table->units); i++)
		arrfree(table->units[i].value);
	hmfree(table->units);
	free(table);
}

static void list_functions(struct binary *bin, struct unit *unit, Dwarf_Die *parent, unsigned depth,
			   struct function_span **out)
{
	FOR_EACH_CHILD(die, parent) {
		SCOPED(array_free) struct span *spans = NULL;
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			unit_ranges(bin, unit, &die, &spans);
		FOR_EACH(span, spans)
			if (spans->start && span->start < span->end)
				arrput(*out, ((struct function_span){ *span, spans->start, die }));
		if (depth < DEEPEST_ENTRY && dwarf_haschildren(&die) > 0)
			list_functions(bin, unit, &die, depth + 1, out);
	}
}

static const struct function_span *functions_of(struct binary *bin, struct unit *unit)
{
	if (!bin->scopes) {
		bin->scopes = NEW(struct scope_table);
		arrput(bin->releases, release_scope_table);
	}
	if (hmgeti(bin->scopes->units, unit) < 0) {
		struct function_span *functions = NULL;
		list_functions(bin, unit, unit_entries(bin, unit), 0, &functions);
		SORT(functions, compare_leading_u64);
		hmput(bin->scopes->units, unit, functions);
	}
	return hmget(bin->scopes->units, unit);
}

bool binary_function_entry_at(struct binary *bin, uint64_t address, struct unit **unit, Dwarf_Die *die, uint64_t *entry)
{
	*unit = binary_unit_at(bin, address);
	const struct function_span *functions = *unit ? functions_of(bin, *unit) : NULL;
	size_t count = functions ? COUNT_UP_TO(functions, address) : 0;
	if (!count || !span_holds(functions[count - 1].span, address))
		return false;
	*die = functions[count - 1].die;
	*entry = functions[count - 1].entry;
	return true;
}

// A block may have no addresses of its own, and yet hold others that have.
static bool descend(struct binary *bin, struct scopes *scopes, uint64_t address)
{
	Dwarf_Die parent = arrlast(scopes->entries);
	FOR_EACH_CHILD(die, &parent) {
		int tag = dwarf_tag(&die);
		SCOPED(array_free) struct span *spans = NULL;
		if (tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine)
			continue;
		unit_ranges(bin, scopes->unit, &die, &spans);
		if ((spans && !spans_hold(spans, address)) || arrlen(scopes->entries) == DEEPEST_ENTRY)
			continue;
		arrput(scopes->entries, die);
		if (descend(bin, scopes, address) || spans)
			return true;
		(void)arrpop(scopes->entries);
	}
	return false;
}

struct scopes binary_scopes_at(struct binary *bin, uint64_t address)
{
	struct scopes scopes = { 0 };
	Dwarf_Die function;
	uint64_t entry;
	if (binary_function_entry_at(bin, address, &scopes.unit, &function, &entry)) {
		arrput(scopes.entries, function);
		descend(bin, &scopes, address);
	}
	return scopes;
}

bool scope_is_frame(const struct scopes *scopes, size_t index)
{
	Dwarf_Die *entries = scopes->entries, origin = entry_origin(entries[index]);
	if (!index || dwarf_tag(&entries[index]) == DW_TAG_lexical_block)
		return !index;
	size_t around = index - 1;
	while (around && dwarf_tag(&entries[around]) == DW_TAG_lexical_block)
		around--;
	return !entry_is_second_half(&entries[index], &origin, entry_origin(entries[around]).addr);
}

// The statement is in the function whose heading is the nearest before it in its file.
struct scopes binary_scopes_of_row(struct binary *bin, const struct row *row)
{
	struct scopes scopes = binary_scopes_at(bin, row->address);
	size_t count = arrlenu(scopes.entries), owner = count;
	uint64_t nearest = 0;
	for (size_t i = 0; row->file && i < count; i++) {
		Dwarf_Attribute attribute;
		const char *file =
			unit_file(bin, scopes.unit, entry_attribute(&scopes.entries[i], DW_AT_decl_file, &attribute));
		uint64_t line = entry_number(&scopes.entries[i], DW_AT_decl_line, 0);
		if (file && text_equal(path_base(file), path_base(row->file)) && line >= nearest &&
		    line <= (uint64_t)row->line) {
			nearest = line;
			owner = i;
		}
	}
	size_t end = owner + 1;
	while (end < count && !scope_is_frame(&scopes, end))
		end++;
	TRUNCATE(scopes.entries, LESSER(end, count));
	return scopes;
}

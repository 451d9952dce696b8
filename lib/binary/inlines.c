#include "binary/inlines.h"

#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/dwarf_image.h"
#include "binary/entries.h"
#include "binary/spelling.h"
#include "binary/symbols.h"
#include "binary/units.h"

// A function that holds copies.
struct host {
	uint64_t entry;
	struct unit *unit;
	Dwarf_Die die;
	Dwarf_Die leading_copy; // The one that has its first instruction. Zeroed if there is none.
};

struct inline_table {
	struct inlined_function *functions; // array
	char **built_names;		    // array
	struct host *hosts;		    // array, sorted
	struct {
		const void *key; // A DIE.
		size_t value;
	} * by_declaration; // map
};

// A function whose name was put together here.
struct guessed_name {
	const void *declaration;
	const char *simple;
};

struct walk {
	struct binary *bin;
	struct inline_table *table;
	struct unit *unit;
	struct {
		const void *key; // A DIE.
		uint64_t value;
	} * bodies;		      // map: where the functions that may be inlined also have code of their own
	struct guessed_name *guessed; // array
	bool has_stale_entries;	      // DW_AT_entry_pc is from before the code was moved.
};

// Where in the tree the walk is.
struct place {
	const void *function; // The declaration of the innermost function or copy.
	Dwarf_Die *host;      // The innermost function, or NULL.
	uint64_t host_entry;
	unsigned copies, nesting;
};

static int number_of(Dwarf_Die *die, unsigned name)
{
	return (int)entry_number(die, name, 0);
}

static void walk_fails(struct walk *walk, const char *reason)
{
	unit_fails(walk->bin, walk->unit, UNIT_ENTRIES, reason);
}

static const char *string_of(struct walk *walk, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	if (!entry_attribute(die, name, &attribute))
		return NULL;
	const char *string = dwarf_formstring(&attribute);
	if (!string)
		walk_fails(walk, dwarf_reason());
	return string;
}

static Dwarf_Die follow(struct walk *walk, Dwarf_Die die, unsigned reference)
{
	Dwarf_Attribute attribute;
	Dwarf_Die next;
	for (int i = 0; i < MOST_REFERENCES && dwarf_attr(&die, reference, &attribute); i++) {
		if (!entry_referred_to(&attribute, &next) || dwarf_tag(&next) == DW_TAG_invalid) {
			walk_fails(walk, dwarf_reason());
			break;
		}
		die = next;
	}
	return die;
}

// Functions that are local to a file have no linkage name, so theirs is put together from the scopes around them.
static char *qualified_name(struct walk *walk, Dwarf_Die origin, const char *simple)
{
	Dwarf_Die declaration = follow(walk, origin, DW_AT_specification);
	SCOPED(free) Dwarf_Die *scopes = NULL;
	char *name = NULL;
	for (int i = dwarf_getscopes_die(&declaration, &scopes) - 2; i > 0; i--) {
		const char *scope = string_of(walk, &scopes[i], DW_AT_name);
		int tag = dwarf_tag(&scopes[i]);
		if (tag != DW_TAG_lexical_block && (scope || tag != DW_TAG_namespace))
			text_append(&name, "%s::", scope ? scope : "{unnamed}");
	}
	text_append(&name, "%s", simple);
	return name;
}

// A unit that dwz has made names no language.
static bool has_flat_names(struct walk *walk, Dwarf_Die *die)
{
	enum { LANG_ADA_2005 = 0x2e, LANG_ADA_2012 = 0x2f, LANG_C17 = 0x2c }; // Newer than libdw's header.
	Dwarf_Die unit;
	int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
	switch (language > 0 ? language : dwarf_srclang(unit_entries(walk->bin, walk->unit))) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case LANG_C17:
	case DW_LANG_Go:
	case DW_LANG_Ada83:
	case DW_LANG_Ada95:
	case LANG_ADA_2005:
	case LANG_ADA_2012:
		return true;
	default:
		return false;
	}
}

static const char *linkage_name(struct walk *walk, Dwarf_Die *origin)
{
	const char *name = string_of(walk, origin, DW_AT_linkage_name);
	return name ? name : string_of(walk, origin, DW_AT_MIPS_linkage_name);
}

static const char *raw_name(struct walk *walk, Dwarf_Die *origin)
{
	const char *name = linkage_name(walk, origin);
	if (name)
		return name;
	name = string_of(walk, origin, DW_AT_name);
	if (!name || has_flat_names(walk, origin))
		return name;
	arrput(walk->table->built_names, qualified_name(walk, *origin, name));
	arrput(walk->guessed, ((struct guessed_name){ origin->addr, name }));
	return arrlast(walk->table->built_names);
}

static const char *file_of(struct binary *bin, struct unit *unit, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return unit_file(bin, unit, entry_attribute(die, name, &attribute));
}

static struct inlined_function *function_of(struct walk *walk, Dwarf_Die *origin)
{
	const void *key = origin->addr;
	ptrdiff_t known = hmgeti(walk->table->by_declaration, key);
	if (known >= 0)
		return &walk->table->functions[walk->table->by_declaration[known].value];
	struct inlined_function function = { .name = { .raw = raw_name(walk, origin),
						       .dialect = binary_dialect(walk->bin) },
					     .file = file_of(walk->bin, walk->unit, origin, DW_AT_decl_file),
					     .line = number_of(origin, DW_AT_decl_line),
					     .column = number_of(origin, DW_AT_decl_column) };
	if (!function.name.raw)
		return NULL;
	hmput(walk->table->by_declaration, key, arrlenu(walk->table->functions));
	arrput(walk->table->functions, function);
	return &arrlast(walk->table->functions);
}

static void note_host(struct walk *walk, struct place place, const Dwarf_Die *leading_copy)
{
	struct host **hosts = &walk->table->hosts;
	if (!*hosts || arrlast(*hosts).die.addr != place.host->addr)
		arrput(*hosts, ((struct host){ .entry = place.host_entry, .unit = walk->unit, .die = *place.host }));
	if (leading_copy)
		arrlast(*hosts).leading_copy = *leading_copy;
}

// From DWARF 5 on, it may be an offset from the copy's first address.
static uint64_t entry_of(struct walk *walk, Dwarf_Die *die, uint64_t first)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	switch (dwarf_whatform(dwarf_attr(die, DW_AT_entry_pc, &attribute))) {
	case DW_FORM_data1:
	case DW_FORM_data2:
	case DW_FORM_data4:
	case DW_FORM_data8:
	case DW_FORM_udata:
	case DW_FORM_implicit_const:
		return dwarf_formudata(&attribute, &offset) == 0 ? first + offset : 0;
	default:
		return unit_address(walk->bin, walk->unit, die, DW_AT_entry_pc);
	}
}

static void add_copy(struct walk *walk, Dwarf_Die *die, Dwarf_Die *origin, struct place place)
{
	struct inlined_copy copy = { .depth = place.copies, .unit = walk->unit, .die = *die };
	size_t available, kept = 0;
	unit_ranges(walk->bin, walk->unit, die, &copy.spans);
	copy.entry = copy.spans && !walk->has_stale_entries ? entry_of(walk, die, copy.spans->start) : 0;
	FOR_EACH(span, copy.spans)
		if (span->start <= span->end && binary_code(walk->bin, span->start, &available))
			copy.spans[kept++] = *span;
	arrsetlen(copy.spans, kept);
	if (place.host && !place.copies)
		note_host(walk, place, spans_hold(copy.spans, place.host_entry) ? die : NULL);
	struct inlined_function *function = kept ? function_of(walk, origin) : NULL;
	if (function)
		arrput(function->copies, copy);
	else
		arrfree(copy.spans);
}

// Most are declarations, which hold no copy and are no function's body.
static bool is_bare(Dwarf_Die *function)
{
	return dwarf_haschildren(function) <= 0 && !dwarf_hasattr(function, DW_AT_abstract_origin);
}

// False if the linker dropped it, and left its addresses at 0. DW_AT_low_pc does not tell: BOLT sets it to 0 in a
// function that has ranges.
static bool enter_function(struct walk *walk, Dwarf_Die *die, struct place *place)
{
	SCOPED(array_free) struct span *spans = NULL;
	unit_ranges(walk->bin, walk->unit, die, &spans);
	place->host = die;
	place->host_entry = spans ? spans->start : 0;
	return !spans || spans->start;
}

static void walk_children(struct walk *walk, Dwarf_Die *parent, struct place place)
{
	Dwarf_Die die;
	if (place.nesting++ == DEEPEST_ENTRY) {
		walk_fails(walk, "its entries are nested too deeply");
		return;
	}
	int status = dwarf_child(parent, &die);
	for (; status == 0; status = dwarf_siblingof(&die, &die)) {
		struct place inner = place;
		int tag = dwarf_tag(&die);
		bool has_children = dwarf_haschildren(&die) > 0;
		if (tag == DW_TAG_invalid)
			walk_fails(walk, dwarf_reason());
		if (tag == DW_TAG_subprogram && (is_bare(&die) || !enter_function(walk, &die, &inner)))
			continue;
		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
			Dwarf_Die origin = follow(walk, die, DW_AT_abstract_origin);
			inner.function = origin.addr;
			if (tag == DW_TAG_subprogram && origin.addr != die.addr && inner.host_entry)
				hmput(walk->bodies, inner.function, inner.host_entry);
			if (tag == DW_TAG_inlined_subroutine && !entry_is_second_half(&die, &origin, place.function)) {
				add_copy(walk, &die, &origin, place);
				inner.copies++;
			}
		}
		if (has_children)
			walk_children(walk, &die, inner);
	}
	if (status < 0)
		walk_fails(walk, dwarf_reason());
}

// DWARF and the symbols spell some names differently, such as those of lambdas and of Fortran's contained procedures.
// The copies must have the name of the body, or a region would have just one or the other.
static void take_symbols_name(struct walk *walk, const struct guessed_name *guessed)
{
	uint64_t body = hmget(walk->bodies, guessed->declaration);
	struct symbol *symbols = binary_symbols(walk->bin), *symbol = body ? binary_symbol_at(walk->bin, body) : NULL;
	// Of several, any may be another function that the linker has folded into this one.
	if (!symbol || (symbol + 1 < symbols + arrlen(symbols) && symbol[1].span.start == body))
		return;
	SCOPED(free) char *key = spelling_key(guessed->simple);
	if (strstr(symbol->name.raw, key))
		walk->table->functions[hmget(walk->table->by_declaration, guessed->declaration)].name.raw =
			symbol->name.raw;
}

static void release_inline_table(struct binary *bin)
{
	struct inline_table *table = TAKE(bin->inlines);
	FOR_EACH(function, table->functions) {
		FOR_EACH(copy, function->copies)
			arrfree(copy->spans);
		arrfree(function->copies);
		name_release(&function->name);
	}
	arrfree(table->functions);
	arrfree(table->hosts);
	hmfree(table->by_declaration);
	strings_free(table->built_names);
	free(table);
}

struct inlined_function *binary_inlined_functions(struct binary *bin)
{
	if (bin->inlines)
		return bin->inlines->functions;
	struct walk walk = { .bin = bin, .table = bin->inlines = NEW(struct inline_table) };
	arrput(bin->releases, release_inline_table);
	struct unit *units = binary_units(bin);
	walk.has_stale_entries = units && binary_was_bolted(bin);
	FOR_EACH(unit, units) {
		walk.unit = unit;
		walk_children(&walk, unit_entries(bin, unit), (struct place){ 0 });
	}
	FOR_EACH(guessed, walk.guessed)
		take_symbols_name(&walk, guessed);
	arrfree(walk.guessed);
	hmfree(walk.bodies);
	SORT(walk.table->hosts, compare_leading_u64);
	return walk.table->functions;
}

struct inlined_function *binary_inlined_function(struct binary *bin, const Dwarf_Die *origin)
{
	struct inlined_function *functions = binary_inlined_functions(bin);
	const void *key = origin->addr;
	ptrdiff_t known = hmgeti(bin->inlines->by_declaration, key);
	return known < 0 ? NULL : &functions[bin->inlines->by_declaration[known].value];
}

// With -gline-tables-only there are no declarations, and the line that calls the copy is the nearest to one.
static struct row heading_of(struct binary *bin, struct host *host)
{
	struct row heading = { .address = host->entry,
			       .file = file_of(bin, host->unit, &host->die, DW_AT_decl_file),
			       .line = number_of(&host->die, DW_AT_decl_line) };
	if (!heading.file && host->leading_copy.addr) {
		heading.file = file_of(bin, host->unit, &host->leading_copy, DW_AT_call_file);
		heading.line = number_of(&host->leading_copy, DW_AT_call_line);
	}
	return heading;
}

bool binary_function_place(struct binary *bin, uint64_t entry, struct row *out)
{
	if (!binary_row_at(bin, entry, out))
		return false;
	binary_inlined_functions(bin);
	size_t count = COUNT_UP_TO(bin->inlines->hosts, entry);
	struct host *host = count ? &bin->inlines->hosts[count - 1] : NULL;
	struct row heading = host && host->entry == entry ? heading_of(bin, host) : (struct row){ 0 };
	if (!heading.file || !heading.line)
		return true;
	// gcc writes a row for the function, and then one for the copy at the same address. LLVM may skip the first.
	SCOPED(array_free) struct row *rows = binary_rows(bin, (struct span){ entry, entry + 1 });
	if ((host->leading_copy.addr && arrlen(rows) < 2) || !text_equal(path_base(out->file), path_base(heading.file)))
		*out = heading;
	return true;
}

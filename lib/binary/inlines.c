#include "binary/inlines.h"

#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/symbols.h"

#include <dwarf.h>

enum { MAX_NESTING = 512, MAX_REFERENCES = 16 };

struct inline_table {
	struct inlined_function *functions; // array
	char **built_names;		    // array
};

struct walk {
	struct binary *bin;
	struct inline_table *table;
	struct {
		const void *key; // A DIE.
		size_t value;
	} * by_declaration; // map
};

// Where in the tree the walk is.
struct place {
	const void *function; // The declaration of the innermost function or copy.
	unsigned copies, nesting;
};

static int number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? (int)value : 0;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Die follow(Dwarf_Die die, unsigned reference)
{
	Dwarf_Attribute attribute;
	Dwarf_Die next;
	for (int i = 0; i < MAX_REFERENCES && dwarf_formref_die(dwarf_attr(&die, reference, &attribute), &next); i++)
		die = next;
	return die;
}

// Functions that are local to a file have no linkage name, so theirs is put together from the scopes around them.
static char *qualified_name(Dwarf_Die origin, const char *simple)
{
	Dwarf_Die declaration = follow(origin, DW_AT_specification);
	SCOPED(free) Dwarf_Die *scopes = NULL;
	char *name = NULL;
	for (int i = dwarf_getscopes_die(&declaration, &scopes) - 2; i > 0; i--) {
		const char *scope = string_of(&scopes[i], DW_AT_name);
		int tag = dwarf_tag(&scopes[i]);
		if (tag != DW_TAG_lexical_block && (scope || tag != DW_TAG_namespace))
			text_append(&name, "%s::", scope ? scope : "{unnamed}");
	}
	text_append(&name, "%s", simple);
	return name;
}

static bool has_flat_names(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11 ||
	       language == DW_LANG_Go;
}

static const char *raw_name(struct walk *walk, Dwarf_Die *origin)
{
	const char *name = string_of(origin, DW_AT_linkage_name);
	if (name || (name = string_of(origin, DW_AT_MIPS_linkage_name)))
		return name;
	name = string_of(origin, DW_AT_name);
	if (!name || has_flat_names(origin))
		return name;
	arrput(walk->table->built_names, qualified_name(*origin, name));
	return arrlast(walk->table->built_names);
}

// dwarf_decl_file takes index 0, which DWARF 5 allows, for "no file", and asserts in split units.
static const char *declared_file(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Die unit;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL) != 0)
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

static struct inlined_function *function_of(struct walk *walk, Dwarf_Die *origin)
{
	const void *key = origin->addr;
	ptrdiff_t known = hmgeti(walk->by_declaration, key);
	if (known >= 0)
		return &walk->table->functions[walk->by_declaration[known].value];
	struct inlined_function function = { .name = { .raw = raw_name(walk, origin),
						       .dialect = binary_dialect(walk->bin) },
					     .file = declared_file(origin),
					     .line = number_of(origin, DW_AT_decl_line),
					     .column = number_of(origin, DW_AT_decl_column) };
	if (!function.name.raw)
		return NULL;
	hmput(walk->by_declaration, key, arrlenu(walk->table->functions));
	arrput(walk->table->functions, function);
	return &arrlast(walk->table->functions);
}

// gcc splits a function in two, and may then inline the second half into the first, as if called from its heading.
static bool is_own_second_half(Dwarf_Die *die, Dwarf_Die *origin, struct place place)
{
	int line = number_of(die, DW_AT_call_line), column = number_of(die, DW_AT_call_column);
	return origin->addr == place.function && (!line || (line == number_of(origin, DW_AT_decl_line) &&
							    column == number_of(origin, DW_AT_decl_column)));
}

static void add_copy(struct walk *walk, Dwarf_Die *die, Dwarf_Die *origin, unsigned depth)
{
	struct inlined_copy copy = { .depth = depth };
	struct span span;
	Dwarf_Addr base;
	Dwarf_Attribute attribute;
	size_t available;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &span.start, &span.end)) > 0;)
		if (span.start <= span.end && binary_code(walk->bin, span.start, &available))
			arrput(copy.spans, span);
	if (dwarf_formaddr(dwarf_attr(die, DW_AT_entry_pc, &attribute), &copy.entry) != 0)
		copy.entry = 0;
	struct inlined_function *function = copy.spans ? function_of(walk, origin) : NULL;
	if (function)
		arrput(function->copies, copy);
	else
		arrfree(copy.spans);
}

static bool was_discarded(Dwarf_Die *function)
{
	Dwarf_Addr start;
	return dwarf_lowpc(function, &start) == 0 && !start;
}

static void walk_children(struct walk *walk, Dwarf_Die *parent, struct place place)
{
	Dwarf_Die die;
	if (place.nesting++ == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		struct place inner = place;
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_subprogram && was_discarded(&die))
			continue;
		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
			Dwarf_Die origin = follow(die, DW_AT_abstract_origin);
			inner.function = origin.addr;
			if (tag == DW_TAG_inlined_subroutine && !is_own_second_half(&die, &origin, place))
				add_copy(walk, &die, &origin, inner.copies++);
		}
		if (dwarf_haschildren(&die) > 0)
			walk_children(walk, &die, inner);
	} while (dwarf_siblingof(&die, &die) == 0);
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
	strings_free(table->built_names);
	free(table);
}

struct inlined_function *binary_inlined_functions(struct binary *bin)
{
	if (bin->inlines)
		return bin->inlines->functions;
	struct walk walk = { .bin = bin, .table = bin->inlines = NEW(struct inline_table) };
	arrput(bin->releases, release_inline_table);
	Dwarf *dwarf = binary_dwarf(bin);
	Dwarf_Die die, split;
	uint8_t type;
	for (Dwarf_CU *unit = NULL; dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, &split) == 0;) {
		if (type == DW_UT_skeleton && split.addr)
			walk_children(&walk, &split, (struct place){ 0 });
		else if (type == DW_UT_compile || type == DW_UT_skeleton)
			walk_children(&walk, &die, (struct place){ 0 });
	}
	hmfree(walk.by_declaration);
	return walk.table->functions;
}

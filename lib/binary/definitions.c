#include "binary/definitions.h"

#include "binary/entries.h"

struct definition_table {
	struct {
		char *key;
		struct definition *value; // array
	} * by_name;			  // map, whose keys lie in the DWARF
};

struct search {
	struct definition_table *table;
	struct unit *unit;
	struct {
		const void *key;
	} * imported; // map: the shared units that have been searched
};

static void release_definition_table(struct binary *bin)
{
	struct definition_table *table = TAKE(bin->definitions);
	for (ptrdiff_t i = 0; i < shlen(table->by_name); i++) {
		FOR_EACH(definition, table->by_name[i].value)
			free(definition->full_name);
		arrfree(table->by_name[i].value);
	}
	shfree(table->by_name);
	free(table);
}

char *entry_full_name(const Dwarf_Die *die)
{
	Dwarf_Die declaration = entry_origin(*die);
	SCOPED(free) Dwarf_Die *scopes = NULL;
	char *name = NULL;
	entry_reference(die, DW_AT_specification, &declaration);
	for (int i = dwarf_getscopes_die(&declaration, &scopes) - 2; i > 0; i--)
		if (entry_string(&scopes[i], DW_AT_name))
			text_append(&name, "%s::", entry_string(&scopes[i], DW_AT_name));
	const char *own = entry_string(die, DW_AT_name);
	text_append(&name, "%s", own ? own : "");
	return name;
}

static void add_if_definition(const struct search *search, Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	if (tag == DW_TAG_variable ? !dwarf_hasattr(die, DW_AT_location) && !dwarf_hasattr(die, DW_AT_const_value)
				   : !tag_has_members(tag) || !dwarf_hasattr(die, DW_AT_byte_size))
		return;
	char *name = (char *)entry_string(die, DW_AT_name);
	if (!name)
		return;
	struct definition *named = shget(search->table->by_name, name);
	arrput(named, ((struct definition){ search->unit, *die, NULL }));
	shput(search->table->by_name, name, named);
}

static void search_children(struct search *search, Dwarf_Die *parent, unsigned depth)
{
	if (depth == MOST_REFERENCES)
		return;
	FOR_EACH_CHILD(die, parent) {
		int tag = dwarf_tag(&die);
		Dwarf_Die shared;
		add_if_definition(search, &die);
		if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag_has_members(tag))
			search_children(search, &die, depth + 1);
		if (tag != DW_TAG_imported_unit || !entry_reference(&die, DW_AT_import, &shared))
			continue;
		__typeof__(*search->imported) entry = { shared.addr };
		if (hmgeti(search->imported, entry.key) < 0) {
			hmputs(search->imported, entry);
			search_children(search, &shared, depth + 1);
		}
	}
}

// One walk finds them all, as a glob may ask for thousands of names. A full name takes a walk of its own, so it waits.
const struct definition *binary_definitions(struct binary *bin, const char *name)
{
	struct unit *units = binary_units(bin);
	if (!bin->definitions) {
		struct search search = { .table = bin->definitions = NEW(struct definition_table) };
		arrput(bin->releases, release_definition_table);
		FOR_EACH(unit, units) {
			search.unit = unit;
			search_children(&search, unit_entries(bin, unit), 0);
		}
		hmfree(search.imported);
	}
	struct definition *named = shget(bin->definitions->by_name, (char *)name);
	FOR_EACH(definition, named)
		if (!definition->full_name)
			definition->full_name = entry_full_name(&definition->die);
	return named;
}

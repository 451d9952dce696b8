#include "binary/definitions.h"

#include "binary/entries.h"

struct definition_table {
	struct {
		char *key;
		struct definition *value; // array
	} * by_name;			  // map, of the names that have been asked for
};

struct search {
	const char *name;
	struct unit *unit;
	struct definition *found; // array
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

static bool is_definition(Dwarf_Die *die, const char *name)
{
	int tag = dwarf_tag(die);
	if (tag == DW_TAG_variable ? !dwarf_hasattr(die, DW_AT_location) && !dwarf_hasattr(die, DW_AT_const_value)
				   : !tag_has_members(tag) || !dwarf_hasattr(die, DW_AT_byte_size))
		return false;
	const char *own = entry_string(die, DW_AT_name);
	return own && text_equal(own, name);
}

static void search_children(struct search *search, Dwarf_Die *parent, unsigned depth)
{
	if (depth == MOST_REFERENCES)
		return;
	FOR_EACH_CHILD(die, parent) {
		int tag = dwarf_tag(&die);
		Dwarf_Die shared;
		if (is_definition(&die, search->name))
			arrput(search->found, ((struct definition){ search->unit, die, entry_full_name(&die) }));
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

const struct definition *binary_definitions(struct binary *bin, const char *name)
{
	struct unit *units = binary_units(bin);
	if (!bin->definitions) {
		bin->definitions = NEW(struct definition_table);
		sh_new_strdup(bin->definitions->by_name);
		arrput(bin->releases, release_definition_table);
	}
	if (shgeti(bin->definitions->by_name, (char *)name) < 0) {
		struct search search = { .name = name };
		FOR_EACH(unit, units) {
			search.unit = unit;
			search_children(&search, unit_entries(bin, unit), 0);
		}
		hmfree(search.imported);
		shput(bin->definitions->by_name, (char *)name, search.found);
	}
	return shget(bin->definitions->by_name, (char *)name);
}

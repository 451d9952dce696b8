#include "binary/locations.h"

#include "binary/dwarf_image.h"
#include "binary/entries.h"

enum { ADDRESS_SIZE = 8 };

struct list_reader {
	struct split_tables tables;
	struct cursor section, list;
	uint64_t base;
	bool is_split;
};

struct list_entry {
	struct span span;
	bool has_span; // Otherwise it has only set the base address.
	struct cursor expression;
};

static const struct location_tables *tables_of(struct binary *bin, struct unit *unit)
{
	static const char *const names[2][2] = { { ".debug_loc", ".debug_loclists" },
						 { ".debug_loc.dwo", ".debug_loclists.dwo" } };
	struct location_tables *tables = &unit->locations;
	if (tables->is_read)
		return tables;
	Dwarf_Die *root = unit_entries(bin, unit);
	Dwarf *dwarf = dwarf_cu_getdwarf(root->cu);
	tables->is_read = true;
	tables->common = split_tables_of(&unit->die, root);
	tables->lists = dwarf_section(dwarf, names[root != &unit->die][tables->common.version >= 5]);
	if (root == &unit->die)
		tables->common.entries = dwarf_section(dwarf, ".debug_info");
	return tables;
}

bool unit_indexed_address(struct binary *bin, struct unit *unit, uint64_t index, uint64_t *out)
{
	struct cursor table = tables_of(bin, unit)->common.addresses;
	table = cursor_from(table, index > UINT32_MAX ? UINT64_MAX : index * ADDRESS_SIZE);
	*out = cursor_fixed(&table, ADDRESS_SIZE);
	return !table.failed;
}

// The list that an attribute refers to.
static struct cursor list_of(const struct list_reader *reader, Dwarf_Die *root, const Dwarf_Attribute *attribute)
{
	size_t offset_size = reader->tables.offset_size;
	struct cursor lists = reader->section, value = reader->tables.entries;
	value = cursor_from(value, (uintptr_t)attribute->valp - (uintptr_t)value.at);
	if (attribute->form == DW_FORM_loclistx) {
		lists = cursor_from(lists, reader->is_split ? split_lists_header_size(&reader->tables)
							    : entry_number(root, DW_AT_loclists_base, UINT64_MAX));
		value = cursor_from(lists, (uint32_t)cursor_leb128(&value, false) * offset_size);
	}
	lists = cursor_from(lists, cursor_fixed(&value, offset_size));
	lists.failed |= value.failed;
	return lists;
}

// These two are false at the end of the list.
static bool read_pair(struct list_reader *reader, struct list_entry *out)
{
	uint64_t start = cursor_fixed(&reader->list, ADDRESS_SIZE), end = cursor_fixed(&reader->list, ADDRESS_SIZE);
	*out = (struct list_entry){ .span = { reader->base + start, reader->base + end },
				    .has_span = start != UINT64_MAX };
	if (!out->has_span)
		reader->base = end;
	return start || end;
}

// GNU's split units of DWARF 4 have the first few kinds of DWARF 5, with lengths of a fixed size.
static bool read_entry(struct list_reader *reader, struct list_entry *out)
{
	struct cursor *list = &reader->list;
	uint64_t kind = cursor_fixed(list, 1);
	*out = (struct list_entry){ .has_span = kind != DW_LLE_base_address && kind != DW_LLE_base_addressx };
	if (kind == DW_LLE_end_of_list || kind == DW_LLE_default_location || kind > DW_LLE_start_length)
		return false;
	if (kind == DW_LLE_offset_pair)
		out->span.start = reader->base + cursor_leb128(list, false);
	else if (kind < DW_LLE_offset_pair)
		out->span.start = split_take_address(&reader->tables, list);
	else
		out->span.start = cursor_fixed(list, ADDRESS_SIZE);
	if (!out->has_span)
		reader->base = out->span.start;
	else if (kind == DW_LLE_startx_endx)
		out->span.end = split_take_address(&reader->tables, list);
	else if (kind == DW_LLE_start_end)
		out->span.end = cursor_fixed(list, ADDRESS_SIZE);
	else if (kind == DW_LLE_offset_pair)
		out->span.end = reader->base + cursor_leb128(list, false);
	else
		out->span.end = out->span.start +
				(reader->tables.version < 5 ? cursor_fixed(list, 4) : cursor_leb128(list, false));
	return true;
}

static bool next_entry(struct list_reader *reader, struct list_entry *out)
{
	bool is_old = reader->tables.version < 5;
	do {
		if (!(is_old && !reader->is_split ? read_pair : read_entry)(reader, out))
			return false;
	} while (!out->has_span);
	uint64_t size = is_old ? cursor_fixed(&reader->list, 2) : cursor_leb128(&reader->list, false);
	out->expression = cursor_part(reader->list, 0, size);
	reader->list = cursor_from(reader->list, size);
	return !reader->list.failed;
}

// A list's views come just before it, two for each entry.
static bool are_views_of(struct list_reader reader, struct cursor views)
{
	const uint8_t *start = reader.list.at;
	for (struct list_entry entry; next_entry(&reader, &entry);) {
		cursor_leb128(&views, false);
		cursor_leb128(&views, false);
	}
	return !views.failed && views.at == start;
}

// It has failed if there are none. In a split unit, gcc counts their offset from the end of the section's header.
static struct cursor views_of(const struct list_reader *reader, Dwarf_Die *root, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	if (!dwarf_attr(die, DW_AT_GNU_locviews, &attribute))
		return (struct cursor){ .failed = true };
	struct cursor views = list_of(reader, root, &attribute);
	if (!are_views_of(*reader, views))
		views = cursor_from(views, split_lists_header_size(&reader->tables));
	views.failed |= !are_views_of(*reader, views);
	return views;
}

static bool holds_point(struct span span, struct cursor *views, struct code_point point)
{
	uint64_t first = cursor_leb128(views, false), end = cursor_leb128(views, false);
	if (point.view < 0 || views->failed)
		return span_holds(span, point.address) || (point.view != LAST_VIEW && span.start == point.address);
	return (span.start < point.address || (span.start == point.address && first <= (uint64_t)point.view)) &&
	       (point.address < span.end || (point.address == span.end && (uint64_t)point.view < end));
}

bool unit_location(struct binary *bin, struct unit *unit, Dwarf_Die *die, unsigned name, struct code_point point,
		   struct location *out)
{
	Dwarf_Attribute attribute;
	if (!dwarf_attr(die, name, &attribute))
		return false;
	out->is_from_list = !entry_block(&attribute, &out->expression);
	if (!out->is_from_list)
		return cursor_left(out->expression) > 0;
	Dwarf_Die *root = unit_entries(bin, unit);
	struct list_reader reader = { .tables = tables_of(bin, unit)->common,
				      .section = tables_of(bin, unit)->lists,

				      .is_split = root != &unit->die };
	reader.base = reader.tables.base;
	reader.list = list_of(&reader, root, &attribute);
	struct cursor views = views_of(&reader, root, die);
	for (struct list_entry entry; next_entry(&reader, &entry);) {
		out->expression = entry.expression;
		if (holds_point(entry.span, &views, point))
			return cursor_left(entry.expression) > 0;
	}
	return false;
}

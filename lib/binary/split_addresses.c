#include "binary/split_addresses.h"

#include "base/containers.h"
#include "binary/dwarf_image.h"

#include <dwarf.h>

enum { ADDRESS_SIZE = 8, LISTS_HEADER_SIZE = 12, LONG_LISTS_HEADER_SIZE = 20 };

static uint64_t offset_in(Dwarf_Die *skeleton, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr(skeleton, name, &attribute), &value) == 0 ? value : 0;
}

size_t split_lists_header_size(const struct split_tables *tables)
{
	return tables->offset_size == 8 ? LONG_LISTS_HEADER_SIZE : LISTS_HEADER_SIZE;
}

struct split_tables split_tables_of(Dwarf_Die *skeleton, Dwarf_Die *split)
{
	Dwarf *program = dwarf_cu_getdwarf(skeleton->cu), *own = dwarf_cu_getdwarf(split->cu);
	struct split_tables tables = { .entries = dwarf_section(own, ".debug_info.dwo") };
	dwarf_cu_info(split->cu, &tables.version, NULL, NULL, NULL, NULL, NULL, &tables.offset_size);
	if (dwarf_lowpc(skeleton, &tables.base) != 0)
		tables.base = 0;
	tables.addresses = cursor_from(dwarf_section(program, ".debug_addr"),
				       offset_in(skeleton, DW_AT_addr_base) + offset_in(skeleton, DW_AT_GNU_addr_base));
	if (tables.version < 5) {
		tables.lists = cursor_from(dwarf_section(program, ".debug_ranges"),
					   offset_in(skeleton, DW_AT_GNU_ranges_base));
		return tables;
	}
	tables.lists = dwarf_section(own, ".debug_rnglists.dwo");
	tables.offsets = cursor_from(tables.lists, split_lists_header_size(&tables));
	if (!cursor_left(tables.lists)) { // Before version 11, gcc left them in the program.
		tables.lists = dwarf_section(program, ".debug_rnglists");
		tables.offsets = cursor_from(tables.lists, offset_in(skeleton, DW_AT_rnglists_base));
	}
	return tables;
}

static struct cursor value_of(const struct split_tables *tables, const Dwarf_Attribute *attribute)
{
	return cursor_from(tables->entries, (uintptr_t)attribute->valp - (uintptr_t)tables->entries.at);
}

// A failure is noted in `from`.
static uint64_t look_up(struct cursor table, uint64_t index, size_t size, struct cursor *from)
{
	table = cursor_from(table, index > UINT32_MAX ? UINT64_MAX : index * size);
	uint64_t value = cursor_fixed(&table, size);
	from->failed |= table.failed;
	return value;
}

uint64_t split_take_address(const struct split_tables *tables, struct cursor *cursor)
{
	return look_up(tables->addresses, cursor_leb128(cursor, false), ADDRESS_SIZE, cursor);
}

static bool is_fixed_index(unsigned form)
{
	return form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4;
}

static bool is_address(unsigned form)
{
	return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index || is_fixed_index(form);
}

bool split_address(const struct split_tables *tables, Dwarf_Attribute *attribute, uint64_t *out)
{
	struct cursor value = value_of(tables, attribute);
	if (attribute->form == DW_FORM_addr)
		*out = cursor_fixed(&value, ADDRESS_SIZE);
	else if (is_fixed_index(attribute->form))
		*out = look_up(tables->addresses, cursor_fixed(&value, attribute->form - DW_FORM_addrx1 + 1),
			       ADDRESS_SIZE, &value);
	else
		*out = split_take_address(tables, &value);
	return is_address(attribute->form) && !value.failed;
}

static bool read_list_of_pairs(const struct split_tables *tables, struct cursor list, struct span **out)
{
	for (uint64_t base = tables->base;;) {
		uint64_t start = cursor_fixed(&list, ADDRESS_SIZE), end = cursor_fixed(&list, ADDRESS_SIZE);
		if (list.failed || (!start && !end))
			return !list.failed;
		if (start == UINT64_MAX)
			base = end;
		else
			arrput(*out, ((struct span){ base + start, base + end }));
	}
}

static bool read_list_of_entries(const struct split_tables *tables, struct cursor list, struct span **out)
{
	uint64_t base = tables->base;
	for (uint64_t kind; (kind = cursor_fixed(&list, 1)) != DW_RLE_end_of_list;) {
		struct span span;
		if (kind > DW_RLE_start_length)
			return false;
		if (kind == DW_RLE_offset_pair)
			span.start = base + cursor_leb128(&list, false);
		else if (kind < DW_RLE_offset_pair)
			span.start = split_take_address(tables, &list);
		else
			span.start = cursor_fixed(&list, ADDRESS_SIZE);
		if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
			base = span.start;
			continue;
		}
		if (kind == DW_RLE_startx_endx)
			span.end = split_take_address(tables, &list);
		else if (kind == DW_RLE_start_end)
			span.end = cursor_fixed(&list, ADDRESS_SIZE);
		else
			span.end = (kind == DW_RLE_offset_pair ? base : span.start) + cursor_leb128(&list, false);
		arrput(*out, span);
	}
	return !list.failed;
}

static bool read_list(const struct split_tables *tables, const Dwarf_Attribute *attribute, struct span **out)
{
	struct cursor value = value_of(tables, attribute), list;
	if (attribute->form == DW_FORM_rnglistx)
		list = cursor_from(tables->offsets,
				   look_up(tables->offsets, cursor_leb128(&value, false), tables->offset_size, &value));
	else
		list = cursor_from(tables->lists, cursor_fixed(&value, tables->offset_size));
	return !value.failed && (tables->version < 5 ? read_list_of_pairs : read_list_of_entries)(tables, list, out);
}

bool split_ranges(const struct split_tables *tables, Dwarf_Die *die, struct span **out)
{
	Dwarf_Attribute low, high;
	struct span span;
	if (dwarf_attr(die, DW_AT_ranges, &low))
		return read_list(tables, &low, out);
	if (!dwarf_attr(die, DW_AT_low_pc, &low) || !dwarf_attr(die, DW_AT_high_pc, &high))
		return true;
	if (!split_address(tables, &low, &span.start) ||
	    (is_address(high.form) ? !split_address(tables, &high, &span.end) : dwarf_formudata(&high, &span.end) != 0))
		return false;
	span.end += is_address(high.form) ? 0 : span.start;
	arrput(*out, span);
	return true;
}

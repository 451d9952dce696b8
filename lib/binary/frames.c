#include "binary/frames.h"

#include "arch/arch.h"
#include "binary/cursor.h"
#include "binary/debug_files.h"
#include "binary/sections.h"

#include <dwarf.h>
#include <string.h>

struct frame_entry {
	struct span span;
	uint64_t exception_table;
};

// A row of the sorted table in .eh_frame_hdr. Both count from the start of that section.
struct index_row {
	int32_t start, entry;
};

// libdw finds the rules for an address, but tells neither the span of an entry nor its exception table.
struct frame_table {
	Dwarf_CFI *eh_frame;
	Elf_Data *data; // Of .eh_frame.
	uint64_t data_address;
	const uint8_t *index; // Or NULL, as in programs that are linked statically.
	uint64_t index_address, index_count;
	struct frame_entry *entries; // array, sorted: all of them, if there is no index
	bool opened;
};

// Reads pointers in the encodings of .eh_frame, which need to know their own address.
struct encoded {
	struct cursor cursor;
	const uint8_t *origin;
	uint64_t origin_address;
};

static uint64_t read_encoded(struct encoded *in, unsigned encoding)
{
	if (encoding == DW_EH_PE_omit)
		return 0;
	uint64_t here = in->origin_address + (uint64_t)(in->cursor.at - in->origin), value;
	bool is_signed = encoding & DW_EH_PE_signed;
	switch (encoding & 7) {
	case DW_EH_PE_uleb128:
		value = cursor_leb128(&in->cursor, is_signed);
		break;
	case DW_EH_PE_udata2:
		value = cursor_fixed(&in->cursor, 2);
		value = is_signed ? (uint64_t)(int16_t)value : value;
		break;
	case DW_EH_PE_udata4:
		value = cursor_fixed(&in->cursor, 4);
		value = is_signed ? (uint64_t)(int32_t)value : value;
		break;
	default:
		value = cursor_fixed(&in->cursor, 8);
	}
	return value && (encoding & 0x70) == DW_EH_PE_pcrel ? here + value : value;
}

struct encodings {
	uint8_t address, exception_table;
};

static struct encodings read_encodings(const Dwarf_CIE *cie)
{
	struct encodings encodings = { DW_EH_PE_absptr, DW_EH_PE_omit };
	const uint8_t *data = cie->augmentation_data;
	struct encoded in = { .cursor = { data, data ? data + cie->augmentation_data_size : NULL, !data }, data, 0 };
	for (const char *letter = cie->augmentation; *letter; letter++) {
		if (*letter == 'R')
			encodings.address = (uint8_t)cursor_fixed(&in.cursor, 1);
		else if (*letter == 'L')
			encodings.exception_table = (uint8_t)cursor_fixed(&in.cursor, 1);
		else if (*letter == 'P')
			read_encoded(&in, (unsigned)cursor_fixed(&in.cursor, 1));
	}
	return encodings;
}

static bool read_entry(const struct binary *bin, const Dwarf_CFI_Entry *entry, struct frame_entry *out)
{
	const struct frame_table *table = bin->frames;
	Dwarf_CFI_Entry common;
	Dwarf_Off unused;
	if (dwarf_cfi_cie_p(entry) ||
	    dwarf_next_cfi(bin->bytes, table->data, true, entry->fde.CIE_pointer, &unused, &common) != 0 ||
	    !dwarf_cfi_cie_p(&common))
		return false;
	// The entry for a signal's return begins a byte early, in the middle of an instruction.
	if (strchr(common.cie.augmentation, 'S'))
		return false;
	struct encodings encodings = read_encodings(&common.cie);
	struct encoded in = { { entry->fde.start, entry->fde.end, false }, table->data->d_buf, table->data_address };
	*out = (struct frame_entry){ .span.start = read_encoded(&in, encodings.address) };
	out->span.end = out->span.start + read_encoded(&in, encodings.address & 15U);
	if (encodings.exception_table != DW_EH_PE_omit && cursor_leb128(&in.cursor, false))
		out->exception_table = read_encoded(&in, encodings.exception_table);
	return !in.cursor.failed && out->span.start;
}

static void list_entries(const struct binary *bin, struct frame_table *table)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	struct frame_entry found;
	for (Dwarf_Off at = 0; dwarf_next_cfi(bin->bytes, table->data, true, at, &next, &entry) == 0; at = next)
		if (read_entry(bin, &entry, &found))
			arrput(table->entries, found);
	SORT(table->entries, compare_leading_u64);
}

// Returns the address of .eh_frame, or 0.
static uint64_t open_index(const struct binary *bin, struct frame_table *table)
{
	size_t size;
	const uint8_t *bytes = binary_bytes(bin, bin->frame_index.start, &size);
	if (!bytes)
		return 0;
	size = LESSER(size, bin->frame_index.end - bin->frame_index.start);
	struct encoded in = { { bytes, bytes + size, false }, bytes, bin->frame_index.start };
	uint64_t version = cursor_fixed(&in.cursor, 1), pointer_encoding = cursor_fixed(&in.cursor, 1);
	uint64_t count_encoding = cursor_fixed(&in.cursor, 1), row_encoding = cursor_fixed(&in.cursor, 1);
	uint64_t entries = read_encoded(&in, (unsigned)pointer_encoding);
	uint64_t count = read_encoded(&in, (unsigned)count_encoding);
	if (in.cursor.failed || version != 1)
		return 0;
	if (row_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && count &&
	    count <= (size_t)(in.cursor.end - in.cursor.at) / sizeof(struct index_row)) {
		table->index = in.cursor.at;
		table->index_address = bin->frame_index.start;
		table->index_count = count;
	}
	return entries;
}

struct listed_entry {
	uint64_t start, entry; // Addresses.
};

static struct listed_entry row_at(const struct frame_table *table, size_t number)
{
	struct index_row row;
	memcpy(&row, table->index + number * sizeof row, sizeof row);
	return (struct listed_entry){ table->index_address + (uint64_t)(int64_t)row.start,
				      table->index_address + (uint64_t)(int64_t)row.entry };
}

// The number of rows that start at or before `address`.
static size_t rows_up_to(const struct frame_table *table, uint64_t address)
{
	size_t low = 0;
	for (size_t high = table->index_count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (row_at(table, middle).start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

// The entry that starts last, at or before `address`.
static bool search_index(const struct binary *bin, uint64_t address, struct frame_entry *out)
{
	const struct frame_table *table = bin->frames;
	size_t count = rows_up_to(table, address);
	Dwarf_Off offset = count ? row_at(table, count - 1).entry - table->data_address : UINT64_MAX, unused;
	Dwarf_CFI_Entry entry;
	return offset < table->data->d_size &&
	       dwarf_next_cfi(bin->bytes, table->data, true, offset, &unused, &entry) == 0 &&
	       read_entry(bin, &entry, out);
}

static void release_frame_table(struct binary *bin)
{
	struct frame_table *table = TAKE(bin->frames);
	if (table->eh_frame)
		dwarf_cfi_end(table->eh_frame);
	arrfree(table->entries);
	free(table);
}

static struct frame_table *frame_table(struct binary *bin)
{
	if (!bin->frames) {
		bin->frames = NEW(struct frame_table);
		arrput(bin->releases, release_frame_table);
		bin->frames->eh_frame = dwarf_getcfi_elf(bin->elf);
	}
	return bin->frames;
}

static const struct frame_table *opened_entries(struct binary *bin)
{
	struct frame_table *table = frame_table(bin);
	if (table->opened)
		return table;
	table->opened = true;
	GElf_Shdr header;
	uint64_t indexed = open_index(bin, table);
	bool has_section = elf_section_named(bin->elf, ".eh_frame", &header);
	table->data_address = has_section ? header.sh_addr : indexed;
	if (table->data_address)
		table->data =
			binary_table(bin, table->data_address, has_section ? header.sh_size : UINT64_MAX, ELF_T_BYTE);
	if (!table->data)
		table->index = NULL;
	else if (!table->index)
		list_entries(bin, table);
	return table;
}

static bool entry_around(struct binary *bin, uint64_t address, struct frame_entry *out)
{
	const struct frame_table *table = opened_entries(bin);
	size_t count = COUNT_UP_TO(table->entries, address);
	if (count)
		*out = table->entries[count - 1];
	return (table->index ? search_index(bin, address, out) : count) && span_holds(out->span, address);
}

bool binary_frame_span(struct binary *bin, uint64_t address, struct span *out)
{
	struct frame_entry entry;
	if (!entry_around(bin, address, &entry))
		return false;
	*out = entry.span;
	return true;
}

uint64_t binary_next_frame_start(struct binary *bin, uint64_t address)
{
	const struct frame_table *table = opened_entries(bin);
	if (table->index) {
		size_t count = rows_up_to(table, address);
		return count < table->index_count ? row_at(table, count).start : UINT64_MAX;
	}
	size_t count = COUNT_UP_TO(table->entries, address);
	return count < arrlenu(table->entries) ? table->entries[count].span.start : UINT64_MAX;
}

void binary_landing_pads(struct binary *bin, uint64_t address, struct landing_pad **pads)
{
	size_t size;
	struct frame_entry entry;
	const uint8_t *bytes = entry_around(bin, address, &entry) && entry.exception_table
				       ? binary_bytes(bin, entry.exception_table, &size)
				       : NULL;
	if (!bytes)
		return;
	struct encoded in = { { bytes, bytes + size, false }, bytes, entry.exception_table };
	uint64_t base = read_encoded(&in, (unsigned)cursor_fixed(&in.cursor, 1));
	if (cursor_fixed(&in.cursor, 1) != DW_EH_PE_omit)
		cursor_leb128(&in.cursor, false); // Where the types are.
	unsigned encoding = (unsigned)cursor_fixed(&in.cursor, 1);
	uint64_t length = cursor_leb128(&in.cursor, false);
	in.cursor.end = in.cursor.at + LESSER(length, (size_t)(in.cursor.end - in.cursor.at));
	while (!in.cursor.failed) {
		struct landing_pad pad = { .calls.start = entry.span.start + read_encoded(&in, encoding) };
		pad.calls.end = pad.calls.start + read_encoded(&in, encoding);
		uint64_t offset = read_encoded(&in, encoding);
		cursor_leb128(&in.cursor, false); // The action.
		pad.address = (base ? base : entry.span.start) + offset;
		if (offset && !in.cursor.failed)
			arrput(*pads, pad);
	}
}

struct frame_rule frame_rule_at_entry(void)
{
	return (struct frame_rule){ .known = true,
				    .reg = arch.dwarf_sp,
				    .offset = arch.entry_frame_offset,
				    .return_is_in_register = arch.has_link_register,
				    .return_offset = -arch.entry_frame_offset };
}

// Offsets are added to each other as 32-bit numbers.
static bool is_plausible(int32_t offset)
{
	return offset > INT32_MIN / 2 && offset < INT32_MAX / 2;
}

// Whether the caller's value of a register is saved at some distance from the CFA.
static bool find_saved(Dwarf_Frame *frame, int reg, int32_t *offset)
{
	Dwarf_Op *ops, room[3];
	size_t count;
	if (dwarf_frame_register(frame, reg, room, &ops, &count) != 0 || count != 2 ||
	    ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst ||
	    !is_plausible((int32_t)ops[1].number))
		return false;
	*offset = (int32_t)ops[1].number;
	return true;
}

static struct frame_rule read_rule(Dwarf_Frame *frame)
{
	struct frame_rule rule = { 0 };
	Dwarf_Op *ops, room[3];
	size_t count;
	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count < 1)
		return rule;
	rule.indirect = count == 2 && ops[1].atom == DW_OP_deref;
	if (ops->atom == DW_OP_bregx) {
		rule.reg = (uint8_t)ops->number;
		rule.offset = (int32_t)ops->number2;
	} else if (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31) {
		rule.reg = (uint8_t)(ops->atom - DW_OP_breg0);
		rule.offset = (int32_t)ops->number;
	} else {
		return rule;
	}
	if (!is_plausible(rule.offset))
		return (struct frame_rule){ 0 };
	rule.known = count == 1 || rule.indirect;
	rule.outermost =
		dwarf_frame_register(frame, arch.dwarf_return_address, room, &ops, &count) == 0 && !count && ops;
	rule.fp_saved = find_saved(frame, arch.dwarf_fp, &rule.fp_offset);
	rule.return_offset = -arch.entry_frame_offset;
	rule.return_is_in_register =
		!find_saved(frame, arch.dwarf_return_address, &rule.return_offset) && arch.has_link_register;
	return rule;
}

Dwarf_Frame *binary_frame_at(struct binary *bin, uint64_t address)
{
	Dwarf_Frame *frame = NULL;
	if (dwarf_cfi_addrframe(frame_table(bin)->eh_frame, address, &frame) == 0 ||
	    dwarf_cfi_addrframe(dwarf_getcfi(binary_dwarf(bin)), address, &frame) == 0)
		return frame;
	return NULL;
}

struct frame_rule binary_frame_rule(struct binary *bin, uint64_t address)
{
	SCOPED(free) Dwarf_Frame *frame = binary_frame_at(bin, address);
	return frame ? read_rule(frame) : (struct frame_rule){ 0 };
}

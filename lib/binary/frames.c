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

struct frame_table {
	Dwarf_CFI *eh_frame;
	struct frame_entry *entries; // array, sorted. libdw offers no list of these.
	bool listed;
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

static void list_entries(const struct binary *bin, struct frame_table *table)
{
	GElf_Shdr header;
	Dwarf_CFI_Entry entry, common;
	Elf_Data *data = elf_rawdata(elf_section_named(bin->elf, ".eh_frame", &header), NULL);
	Dwarf_Off next, unused;
	for (Dwarf_Off at = 0; data && dwarf_next_cfi(bin->bytes, data, true, at, &next, &entry) == 0; at = next) {
		if (dwarf_cfi_cie_p(&entry) ||
		    dwarf_next_cfi(bin->bytes, data, true, entry.fde.CIE_pointer, &unused, &common) != 0 ||
		    !dwarf_cfi_cie_p(&common))
			continue;
		struct encodings encodings = read_encodings(&common.cie);
		struct encoded in = { { entry.fde.start, entry.fde.end, false }, data->d_buf, header.sh_addr };
		struct frame_entry found = { .span.start = read_encoded(&in, encodings.address) };
		found.span.end = found.span.start + read_encoded(&in, encodings.address & 15U);
		if (encodings.exception_table != DW_EH_PE_omit && cursor_leb128(&in.cursor, false))
			found.exception_table = read_encoded(&in, encodings.exception_table);
		if (!in.cursor.failed && found.span.start)
			arrput(table->entries, found);
	}
	SORT(table->entries, compare_leading_u64);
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

static const struct frame_entry *entry_around(struct binary *bin, uint64_t address)
{
	struct frame_table *table = frame_table(bin);
	if (!table->listed)
		list_entries(bin, table);
	table->listed = true;
	size_t count = COUNT_UP_TO(table->entries, address);
	return count && span_holds(table->entries[count - 1].span, address) ? &table->entries[count - 1] : NULL;
}

bool binary_frame_span(struct binary *bin, uint64_t address, struct span *out)
{
	const struct frame_entry *entry = entry_around(bin, address);
	if (entry)
		*out = entry->span;
	return entry;
}

void binary_landing_pads(struct binary *bin, uint64_t address, struct landing_pad **pads)
{
	size_t size;
	const struct frame_entry *entry = entry_around(bin, address);
	const uint8_t *bytes =
		entry && entry->exception_table ? binary_bytes(bin, entry->exception_table, &size) : NULL;
	if (!bytes)
		return;
	struct encoded in = { { bytes, bytes + size, false }, bytes, entry->exception_table };
	uint64_t base = read_encoded(&in, (unsigned)cursor_fixed(&in.cursor, 1));
	if (cursor_fixed(&in.cursor, 1) != DW_EH_PE_omit)
		cursor_leb128(&in.cursor, false); // Where the types are.
	unsigned encoding = (unsigned)cursor_fixed(&in.cursor, 1);
	uint64_t length = cursor_leb128(&in.cursor, false);
	in.cursor.end = in.cursor.at + LESSER(length, (size_t)(in.cursor.end - in.cursor.at));
	while (!in.cursor.failed) {
		struct landing_pad pad = { .calls.start = entry->span.start + read_encoded(&in, encoding) };
		pad.calls.end = pad.calls.start + read_encoded(&in, encoding);
		uint64_t offset = read_encoded(&in, encoding);
		cursor_leb128(&in.cursor, false); // The action.
		pad.address = (base ? base : entry->span.start) + offset;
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

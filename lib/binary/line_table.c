// Section 6.2 of DWARF 5 has the format, and the names of the fields.
#include "binary/line_table.h"

#include "binary/dwarf_image.h"

#include <dwarf.h>

struct header {
	Dwarf *dwarf;
	uint64_t version, offset_size;
	uint64_t instruction_length, line_range, opcode_base;
	int8_t line_base;
	bool default_is_statement;
	struct cursor opcode_lengths, program, line_strings;
};

struct entry {
	const char *path;
	uint64_t folder;
};

static const char *take_string(struct cursor *cursor)
{
	const uint8_t *start = cursor->at, *end = cursor_left(*cursor) ? memchr(start, 0, cursor_left(*cursor)) : NULL;
	cursor->failed |= !end;
	cursor->at = end ? end + 1 : start;
	return end ? (const char *)start : "";
}

static const char *take_string_offset(const struct header *header, struct cursor *cursor, uint64_t form)
{
	bool is_shared = form == DW_FORM_strp_sup || form == DW_FORM_GNU_strp_alt;
	struct cursor strings =
		form == DW_FORM_line_strp
			? header->line_strings
			: dwarf_section(is_shared ? dwarf_getalt(header->dwarf) : header->dwarf, ".debug_str");
	strings = cursor_from(strings, cursor_fixed(cursor, header->offset_size));
	const char *string = take_string(&strings);
	cursor->failed |= strings.failed;
	return string;
}

// Sets the path if the value is a string, and the folder if it is a number.
static struct entry take_value(const struct header *header, struct cursor *cursor, uint64_t form)
{
	switch (form) {
	case DW_FORM_string:
		return (struct entry){ .path = take_string(cursor) };
	case DW_FORM_line_strp:
	case DW_FORM_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return (struct entry){ .path = take_string_offset(header, cursor, form) };
	case DW_FORM_udata:
		return (struct entry){ .folder = cursor_leb128(cursor, false) };
	case DW_FORM_data1:
		return (struct entry){ .folder = cursor_fixed(cursor, 1) };
	case DW_FORM_data2:
		return (struct entry){ .folder = cursor_fixed(cursor, 2) };
	case DW_FORM_data4:
		return (struct entry){ .folder = cursor_fixed(cursor, 4) };
	case DW_FORM_data8:
		return (struct entry){ .folder = cursor_fixed(cursor, 8) };
	case DW_FORM_data16:
	case DW_FORM_block: {
		uint64_t size = form == DW_FORM_block ? cursor_leb128(cursor, false) : 16;
		*cursor = cursor_from(*cursor, size);
		return (struct entry){ 0 };
	}
	default:
		cursor->failed = true;
		return (struct entry){ 0 };
	}
}

// DWARF 5's folders or files: a list of fields, and then the entries that have them.
static struct entry *take_described_entries(const struct header *header, struct cursor *cursor)
{
	struct entry *entries = NULL;
	uint64_t fields = cursor_fixed(cursor, 1), kinds[UINT8_MAX], forms[UINT8_MAX];
	for (uint64_t i = 0; i < fields; i++) {
		kinds[i] = cursor_leb128(cursor, false);
		forms[i] = cursor_leb128(cursor, false);
	}
	for (uint64_t count = cursor_leb128(cursor, false); count && !cursor->failed; count--) {
		struct entry entry = { 0 };
		for (uint64_t i = 0; i < fields; i++) {
			struct entry value = take_value(header, cursor, forms[i]);
			entry.path = kinds[i] == DW_LNCT_path ? value.path : entry.path;
			entry.folder = kinds[i] == DW_LNCT_directory_index ? value.folder : entry.folder;
		}
		cursor->failed |= !entry.path;
		arrput(entries, entry);
	}
	return entries;
}

// Before DWARF 5 they are counted from 1, and end with an empty name.
static struct entry *take_listed_entries(struct cursor *cursor, const char *zeroth, bool are_files)
{
	struct entry *entries = NULL, entry = { .path = zeroth };
	arrput(entries, entry);
	while (*(entry.path = take_string(cursor))) {
		if (are_files) {
			entry.folder = cursor_leb128(cursor, false);
			cursor_leb128(cursor, false); // Its time.
			cursor_leb128(cursor, false); // Its size.
		}
		arrput(entries, entry);
	}
	return entries;
}

static void take_files(const struct header *header, Dwarf_Die *unit, struct cursor *cursor, char ***out)
{
	Dwarf_Attribute attribute;
	const char *built_in = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	SCOPED(array_free)
	struct entry *folders = header->version < 5 ? take_listed_entries(cursor, built_in, false)
						    : take_described_entries(header, cursor);
	SCOPED(array_free)
	struct entry *files =
		header->version < 5 ? take_listed_entries(cursor, NULL, true) : take_described_entries(header, cursor);
	FOR_EACH(file, files) {
		const char *folder = file->folder < arrlenu(folders) ? folders[file->folder].path : NULL;
		bool is_relative = file->path && *file->path != '/' && folder && *folder;
		arrput(*out, is_relative ? text_format("%s/%s", folder, file->path) : text_copy(file->path));
	}
}

static struct error *read_header(Dwarf_Die *unit, struct header *header, char ***files)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0)
		return error_new("%s", dwarf_reason());
	header->dwarf = dwarf_cu_getdwarf(unit->cu);
	header->line_strings = dwarf_section(header->dwarf, ".debug_line_str");
	struct cursor cursor = cursor_from(dwarf_section(header->dwarf, ".debug_line"), offset);
	uint64_t length = cursor_fixed(&cursor, 4);
	header->offset_size = length == UINT32_MAX ? 8 : 4;
	length = length == UINT32_MAX ? cursor_fixed(&cursor, 8) : length;
	cursor = cursor_part(cursor, 0, length);
	header->version = cursor_fixed(&cursor, 2);
	if (cursor.failed)
		return error_new("it runs past the end of .debug_line");
	if (header->version < 2 || header->version > 5)
		return error_new("invalid DWARF version %u", (unsigned)header->version);
	cursor_fixed(&cursor, header->version < 5 ? 0 : 2); // The sizes of an address and of a segment.
	length = cursor_fixed(&cursor, header->offset_size);
	header->program = cursor_from(cursor, length);
	header->instruction_length = cursor_fixed(&cursor, 1);
	uint64_t operations = header->version < 4 ? 1 : cursor_fixed(&cursor, 1);
	header->default_is_statement = cursor_fixed(&cursor, 1);
	header->line_base = (int8_t)cursor_fixed(&cursor, 1);
	header->line_range = cursor_fixed(&cursor, 1);
	header->opcode_base = cursor_fixed(&cursor, 1);
	header->opcode_lengths = cursor;
	cursor = cursor_from(cursor, header->opcode_base - 1);
	take_files(header, unit, &cursor, files);
	if (cursor.failed || header->program.failed || !header->line_range || operations > 1)
		return error_new("its header is invalid");
	return NULL;
}

struct machine {
	const struct binary *bin;
	const struct header *header;
	struct line_table *table;
	struct cursor program;
	uint64_t address, file, line, column;
	bool is_statement;
	bool is_live;	  // The linker kept this code. Otherwise it has put 0 or -1 for the address.
	size_t first_row; // Of this sequence.
};

static void begin_sequence(struct machine *machine)
{
	machine->address = machine->column = 0;
	machine->file = machine->line = 1;
	machine->is_statement = machine->header->default_is_statement;
	machine->is_live = false;
	machine->first_row = arrlenu(machine->table->rows);
}

static void add_row(struct machine *machine)
{
	struct line_table *table = machine->table;
	struct row row = { .address = machine->address,
			   .file = machine->file < arrlenu(table->files) ? table->files[machine->file] : NULL,
			   .line = (int)machine->line,
			   .column = (int)machine->column,
			   .order = (uint32_t)arrlenu(table->rows),
			   .is_statement = machine->is_statement };
	if (!machine->is_live)
		return;
	machine->program.failed |= !row.file && machine->file;
	arrput(table->rows, row);
}

static void end_sequence(struct machine *machine)
{
	struct line_table *table = machine->table;
	// Rows at the very end have no code, and their address is the next function's.
	while (machine->is_live && arrlenu(table->rows) > machine->first_row &&
	       arrlast(table->rows).address == machine->address)
		(void)arrpop(table->rows);
	if (machine->is_live && arrlenu(table->rows) > machine->first_row) {
		arrput(table->sequences, ((struct span){ table->rows[machine->first_row].address, machine->address }));
		arrput(table->rows, ((struct row){ .address = machine->address }));
	}
	begin_sequence(machine);
}

static void run_extended(struct machine *machine)
{
	uint64_t length = cursor_leb128(&machine->program, false);
	struct cursor operands = cursor_part(machine->program, 0, length);
	uint64_t opcode = cursor_fixed(&operands, 1);
	size_t available;
	machine->program = cursor_from(machine->program, length);
	if (opcode == DW_LNE_end_sequence) {
		end_sequence(machine);
	} else if (opcode == DW_LNE_set_address) {
		machine->address = cursor_fixed(&operands, LESSER(cursor_left(operands), sizeof machine->address));
		// It may be the end of the last function, which is just past the code.
		machine->is_live = machine->address &&
				   (binary_code(machine->bin, machine->address, &available) ||
				    (machine->is_live && binary_code(machine->bin, machine->address - 1, &available)));
	}
}

static void run_standard(struct machine *machine, uint64_t opcode)
{
	const struct header *header = machine->header;
	struct cursor *program = &machine->program, lengths = cursor_from(header->opcode_lengths, opcode - 1);
	switch (opcode) {
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		machine->address += cursor_leb128(program, false) * header->instruction_length;
		break;
	case DW_LNS_advance_line:
		machine->line += cursor_leb128(program, true);
		break;
	case DW_LNS_set_file:
		machine->file = cursor_leb128(program, false);
		break;
	case DW_LNS_set_column:
		machine->column = cursor_leb128(program, false);
		break;
	case DW_LNS_negate_stmt:
		machine->is_statement = !machine->is_statement;
		break;
	case DW_LNS_const_add_pc:
		machine->address += (UINT8_MAX - header->opcode_base) / header->line_range * header->instruction_length;
		break;
	case DW_LNS_fixed_advance_pc:
		machine->address += cursor_fixed(program, 2);
		break;
	default:
		for (uint64_t operands = cursor_fixed(&lengths, 1); operands; operands--)
			cursor_leb128(program, false);
	}
}

// The end of one sequence comes before the start of another at the same address.
static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	if (a->address != b->address)
		return ORDER(a->address, b->address);
	return !a->file != !b->file ? ORDER(!b->file, !a->file) : ORDER(a->order, b->order);
}

static struct error *read_rows(const struct binary *bin, const struct header *header, struct line_table *table)
{
	struct machine machine = { .bin = bin, .header = header, .table = table, .program = header->program };
	for (begin_sequence(&machine); cursor_left(machine.program);) {
		uint64_t opcode = *machine.program.at++, special = opcode - header->opcode_base;
		if (opcode >= header->opcode_base) {
			machine.address += special / header->line_range * header->instruction_length;
			machine.line += (uint64_t)header->line_base + special % header->line_range;
			add_row(&machine);
		} else if (opcode) {
			run_standard(&machine, opcode);
		} else {
			run_extended(&machine);
		}
	}
	if (machine.program.failed || arrlenu(table->rows) > machine.first_row)
		return error_new("its rows are invalid or cut short");
	bool is_sorted = true;
	for (size_t i = 1; i < arrlenu(table->rows) && is_sorted; i++)
		is_sorted = compare_rows(&table->rows[i - 1], &table->rows[i]) <= 0;
	if (!is_sorted)
		SORT(table->rows, compare_rows);
	return NULL;
}

// Without `bin`, no rows are read.
static struct error *read_table(const struct binary *bin, Dwarf_Die *unit, struct line_table *out)
{
	struct header header = { 0 };
	if (!dwarf_hasattr(unit, DW_AT_stmt_list))
		return NULL;
	struct error *err = read_header(unit, &header, &out->files);
	if (!err && bin)
		err = read_rows(bin, &header, out);
	if (err)
		line_table_release(out);
	return err;
}

struct error *line_table_read(const struct binary *bin, Dwarf_Die *unit, struct line_table *out)
{
	return read_table(bin, unit, out);
}

struct error *line_table_read_files(Dwarf_Die *unit, struct line_table *out)
{
	return read_table(NULL, unit, out);
}

void line_table_release(struct line_table *table)
{
	strings_free(table->files);
	arrfree(table->rows);
	arrfree(table->sequences);
	*table = (struct line_table){ 0 };
}

#include "profile/code_json.h"

#include "base/text.h"
#include "profile/call_graph_json.h"
#include "profile/json_input.h"
#include "profile/json_output.h"

static const char *const end_names[BLOCK_END_COUNT] = {
	[BLOCK_FALLS_THROUGH] = "next", [BLOCK_JUMPS] = "jump",
	[BLOCK_BRANCHES] = "branch",	[BLOCK_JUMPS_INDIRECTLY] = "indirect-jump",
	[BLOCK_CALLS] = "call",		[BLOCK_CALLS_INDIRECTLY] = "indirect-call",
	[BLOCK_RETURNS] = "return",
};
static const char digits[] = "0123456789abcdef";

// A block's lists, which have a number for each instruction. One that would hold only zeros is left out.
// The columns from COLUMN_FIRST_EVENT are those of the events from CODE_REP_STEPS.
enum column {
	COLUMN_LINES,
	COLUMN_SOURCES,
	COLUMN_FIRST_EVENT,
	COLUMN_FIRST_SIMULATED,
	COLUMN_COUNT = COLUMN_FIRST_SIMULATED + SIM_EVENT_COUNT,
};

static const char *column_key(enum column column)
{
	if (column >= COLUMN_FIRST_EVENT)
		return code_event_keys[CODE_REP_STEPS + column - COLUMN_FIRST_EVENT];
	return column == COLUMN_LINES ? "lines" : "sources";
}

static double cell_of(const struct code_instruction *instruction, enum column column)
{
	if (column >= COLUMN_FIRST_SIMULATED)
		return instruction->simulated ? instruction->simulated[column - COLUMN_FIRST_SIMULATED] : 0;
	if (column == COLUMN_FIRST_EVENT)
		return instruction->rep_steps;
	return column == COLUMN_LINES || !instruction->line ? instruction->line : instruction->source;
}

static void set_cell(struct code_instruction *instruction, enum column column, double number)
{
	if (column >= COLUMN_FIRST_SIMULATED && !instruction->simulated)
		instruction->simulated = allocate(SIM_EVENT_COUNT, sizeof(double));
	if (column >= COLUMN_FIRST_SIMULATED)
		instruction->simulated[column - COLUMN_FIRST_SIMULATED] = number;
	else if (column == COLUMN_FIRST_EVENT)
		instruction->rep_steps = number;
	else
		*(column == COLUMN_LINES ? &instruction->line : &instruction->source) = (uint32_t)number;
}

static void write_column(const struct code_block *block, enum column column, FILE *stream)
{
	bool is_needed = false;
	FOR_EACH(instruction, block->instructions)
		is_needed |= cell_of(instruction, column) != 0;
	if (!is_needed)
		return;
	fprintf(stream, ",\"%s\":", column_key(column));
	FOR_EACH(instruction, block->instructions)
		json_print_number(instruction == block->instructions ? "[" : ",", cell_of(instruction, column), stream);
	fputc(']', stream);
}

static void write_block(const struct code_block *block, FILE *stream)
{
	fprintf(stream, "{\"address\":\"0x%jx\",\"end\":\"%s\"", (uintmax_t)block->address, end_names[block->end]);
	if (code_block_has_target(block))
		fprintf(stream, ",\"target\":\"0x%jx\"", (uintmax_t)block->target);
	json_print_number(",\"count\":", block->count, stream);
	if (block->end == BLOCK_BRANCHES) {
		json_print_number(",\"taken\":", block->taken, stream);
		json_print_number(",\"not_taken\":", block->count - block->taken, stream);
	}
	fputs(",\"code\":\"", stream);
	FOR_EACH(instruction, block->instructions) {
		if (instruction != block->instructions)
			fputc_unlocked(' ', stream);
		for (size_t i = 0; i < instruction->size; i++) {
			fputc_unlocked(digits[instruction->bytes[i] >> 4], stream);
			fputc_unlocked(digits[instruction->bytes[i] & 0xf], stream);
		}
	}
	fputc('"', stream);
	for (enum column column = 0; column < COLUMN_COUNT; column++)
		write_column(block, column, stream);
	fputc('}', stream);
}

// Written directly: a tree of objects for half a million instructions would take longer than counting them.
void code_write_json(const struct region_result *region, FILE *stream)
{
	const struct code_function *array = region->functions;
	if (!array)
		return;
	enum code_event end = code_functions_are_simulated(array) ? CODE_EVENT_COUNT : CODE_FIRST_SIMULATED;
	SCOPED(function_names_free) struct function_name *names = function_names_create(array);
	fputs(", \"functions\": [", stream);
	FOR_EACH(function, array) {
		json_print_text(function == array ? "\n   {\"name\":" : ",\n   {\"name\":", function->name, stream);
		json_print_text(",\"file\":", function->file, stream);
		fprintf(stream, ",\"address\":\"0x%jx\"", (uintmax_t)function->address);
		for (enum code_event work = 0; work < end; work++) {
			fprintf(stream, ",\"%s\"", code_event_keys[work]);
			json_print_number(":", code_function_count(function, work), stream);
		}
		calls_write_json(array, function, names, stream);
		fputs(",\"sources\":[", stream);
		FOR_EACH(source, function->sources)
			json_print_text(source == function->sources ? "" : ",", *source, stream);
		fputs("],\"blocks\":[", stream);
		FOR_EACH(block, function->blocks) {
			fputs(block == function->blocks ? "" : ",", stream);
			write_block(block, stream);
		}
		fputs("]}", stream);
	}
	fputc(']', stream);
	contexts_write_json(region->contexts, stream);
}

static struct error *read_address(const json_t *object, const char *key, uint64_t *out)
{
	const char *text = json_text_at(object, key);
	if (text && text_starts(text, "0x") && text_to_u64(text, 16, out))
		return NULL;
	return error_new("\"%s\" is not an address such as \"0x1130\"", key);
}

static struct error *read_list(const json_t *object, const char *key, const json_t **out)
{
	*out = json_object_get(object, key);
	return json_is_absent(*out) || json_is_array(*out) ? NULL : error_new("\"%s\" is not a list", key);
}

static uint8_t digit_value(char digit)
{
	return (uint8_t)(digit <= '9' ? digit - '0' : (digit | ' ') - 'a' + 10);
}

static struct error *read_code(const char *text, struct code_block *block)
{
	do {
		size_t length = text ? strspn(text, "0123456789abcdefABCDEF") : 0;
		if (!length || length % 2 || length / 2 > CODE_MAX_BYTES || (text[length] && text[length] != ' '))
			return error_new("\"code\" is not instructions in hexadecimal, with a space between them");
		struct code_instruction instruction = { .size = (uint8_t)(length / 2) };
		for (size_t i = 0; i < instruction.size; i++, text += 2)
			instruction.bytes[i] = (uint8_t)(digit_value(text[0]) << 4 | digit_value(text[1]));
		arrput(block->instructions, instruction);
	} while (*text++);
	return code_block_end(block) < block->address ? error_new("its code passes the last address") : NULL;
}

static struct error *read_column(const json_t *object, enum column column, struct code_block *block)
{
	const json_t *list;
	TRY(read_list(object, column_key(column), &list));
	if (json_is_absent(list))
		return NULL;
	bool fits = json_array_size(list) == arrlenu(block->instructions);
	for (size_t i = 0; fits && i < arrlenu(block->instructions); i++) {
		double number = json_to_number(json_array_get(list, i));
		fits = number >= 0 && number < (column >= COLUMN_FIRST_EVENT ? 0x1p64 : 0x1p32);
		if (fits)
			set_cell(&block->instructions[i], column, number);
	}
	return fits ? NULL : error_new("\"%s\" does not have one number for each instruction", column_key(column));
}

static struct error *read_block(const json_t *object, size_t source_count, struct code_block *block)
{
	const char *end = json_text_at(object, "end");
	TRY(read_address(object, "address", &block->address));
	for (block->end = 0; !end || !text_equal(end, end_names[block->end]); block->end++)
		if (block->end + 1 == BLOCK_END_COUNT)
			return error_new("\"end\" is not one that perforate writes");
	if (code_block_has_target(block))
		TRY(read_address(object, "target", &block->target));
	TRY(json_read_count(object, "count", false, &block->count));
	if (block->end == BLOCK_BRANCHES)
		TRY(json_read_count(object, "taken", false, &block->taken));
	if (block->taken > block->count)
		return error_new("its branch was taken more often than it ran");
	TRY(read_code(json_text_at(object, "code"), block));
	for (enum column column = 0; column < COLUMN_COUNT; column++)
		TRY(read_column(object, column, block));
	FOR_EACH(instruction, block->instructions)
		if (instruction->line && instruction->source >= source_count)
			return error_new("a line is in none of the function's \"sources\"");
	return NULL;
}

static struct error *read_blocks(const json_t *list, struct code_function *function)
{
	bool in_order = true;
	FOR_JSON_ITEMS(object, list) {
		arrput(function->blocks, (struct code_block){ 0 });
		struct code_block *block = &arrlast(function->blocks);
		struct error *err = read_block(object, arrlenu(function->sources), block);
		if (err)
			return error_context(err, "block %zu", arrlenu(function->blocks));
		in_order &= block == function->blocks || block[-1].address <= block->address;
	}
	if (!in_order)
		SORT(function->blocks, compare_leading_u64);
	return NULL;
}

static struct error *read_function(const json_t *object, struct code_function *function)
{
	const json_t *file = json_object_get(object, "file"), *sources, *blocks;
	function->name = text_copy(json_text_at(object, "name"));
	function->file = text_copy(json_string_value(file));
	if (!function->name)
		return error_new("it has no \"name\"");
	if (!function->file && !json_is_absent(file))
		return error_new("\"file\" is not text");
	TRY(read_address(object, "address", &function->address));
	TRY(json_read_count(object, "instructions", false, &function->instructions));
	TRY(json_read_count(object, "branches", true, &function->branches));
	TRY(json_read_count(object, "rep_steps", true, &function->rep_steps));
	for (enum simulated_event event = 0; event < SIM_EVENT_COUNT; event++)
		TRY(json_read_count(object, code_event_keys[CODE_FIRST_SIMULATED + event], true,
				    &function->simulated[event]));
	TRY(read_list(object, "sources", &sources));
	FOR_JSON_ITEMS(source, sources) {
		if (!json_string_value(source))
			return error_new("\"sources\" is not a list of text");
		arrput(function->sources, text_copy(json_string_value(source)));
	}
	TRY(read_list(object, "blocks", &blocks));
	return read_blocks(blocks, function);
}

struct error *code_read_json(const json_t *object, struct region_result *region)
{
	const json_t *list;
	TRY(read_list(object, "functions", &list));
	FOR_JSON_ITEMS(function, list) {
		arrput(region->functions, (struct code_function){ 0 });
		struct error *err = read_function(function, &arrlast(region->functions));
		if (err)
			return error_context(err, "function %zu", arrlenu(region->functions));
	}
	TRY(call_graph_read_json(object, region));
	code_functions_sort(region->functions, region->contexts);
	return NULL;
}

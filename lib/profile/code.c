#include "profile/code.h"

#include "base/text.h"

void code_functions_free(struct code_function *array)
{
	FOR_EACH(function, array) {
		FOR_EACH(block, function->blocks)
			arrfree(block->instructions);
		arrfree(function->blocks);
		strings_free(function->sources);
		free(function->name);
		free(function->file);
	}
	arrfree(array);
}

const char *const code_event_names[CODE_EVENT_COUNT] = { "instructions", "branches", "rep-steps" };

enum code_event code_event_named(const char *event)
{
	enum code_event work = 0;
	while (work < CODE_EVENT_COUNT && strcasecmp(event, code_event_names[work]) != 0)
		work++;
	return work;
}

double code_function_count(const struct code_function *function, enum code_event work)
{
	return work == CODE_INSTRUCTIONS ? function->instructions
	       : work == CODE_BRANCHES	 ? function->branches
					 : function->rep_steps;
}

static int compare_functions(const void *left, const void *right)
{
	const struct code_function *a = left, *b = right;
	if (a->instructions != b->instructions)
		return ORDER(b->instructions, a->instructions);
	return text_equal(a->name, b->name) ? ORDER(a->address, b->address) : strcmp(a->name, b->name);
}

void code_functions_sort(struct code_function *array)
{
	SORT(array, compare_functions);
}

double code_functions_instructions(const struct code_function *array)
{
	double sum = 0;
	FOR_EACH(function, array)
		sum += function->instructions;
	return sum;
}

bool code_function_is_nameless(const struct code_function *function)
{
	return function->file && text_starts(function->name, "0x");
}

uint64_t code_block_end(const struct code_block *block)
{
	uint64_t end = block->address;
	FOR_EACH(instruction, block->instructions)
		end += instruction->size;
	return end;
}

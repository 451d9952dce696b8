#include "profile/code.h"

#include "base/text.h"

#include <math.h>

void code_blocks_free(struct code_block *array)
{
	FOR_EACH(block, array) {
		FOR_EACH(instruction, block->instructions)
			free(instruction->simulated);
		arrfree(block->instructions);
	}
	arrfree(array);
}

void code_functions_free(struct code_function *array)
{
	FOR_EACH(function, array) {
		code_blocks_free(function->blocks);
		arrfree(function->callers);
		strings_free(function->sources);
		free(function->name);
		free(function->file);
	}
	arrfree(array);
}

const char *const code_event_names[CODE_EVENT_COUNT] = {
	"instructions",	  "branches",	    "rep-steps",     "sim-loads",	  "sim-stores",
	"sim-l1i-misses", "sim-l1d-misses", "sim-ll-misses", "sim-branch-misses", "sim-cycles",
};
const char *const code_event_keys[CODE_EVENT_COUNT] = {
	"instructions",	  "branches",	    "rep_steps",     "sim_loads",	  "sim_stores",
	"sim_l1i_misses", "sim_l1d_misses", "sim_ll_misses", "sim_branch_misses", "sim_cycles",
};
const char *const code_event_descriptions[CODE_EVENT_COUNT] = {
	"instructions that ran",
	"jumps, calls and returns",
	"steps of rep instructions",
	"reads of memory",
	"writes to memory",
	"simulated level 1 instruction cache misses",
	"simulated level 1 data cache misses",
	"simulated last-level cache misses",
	"simulated mispredicted branches",
	"an estimate of cycles from the simulation",
};

enum code_event code_event_named(const char *event)
{
	enum code_event work = 0;
	while (work < CODE_EVENT_COUNT && strcasecmp(event, code_event_names[work]) != 0)
		work++;
	return work;
}

double code_function_count(const struct code_function *function, enum code_event work)
{
	if (work >= CODE_FIRST_SIMULATED)
		return function->simulated[work - CODE_FIRST_SIMULATED];
	return work == CODE_INSTRUCTIONS ? function->instructions
	       : work == CODE_BRANCHES	 ? function->branches
					 : function->rep_steps;
}

double code_instruction_count(const struct code_block *block, const struct code_instruction *instruction,
			      enum code_event work)
{
	if (work >= CODE_FIRST_SIMULATED)
		return instruction->simulated ? instruction->simulated[work - CODE_FIRST_SIMULATED] : 0;
	if (work == CODE_BRANCHES)
		return instruction == &arrlast(block->instructions) && block->end != BLOCK_FALLS_THROUGH ? block->count
													 : 0;
	return work == CODE_INSTRUCTIONS ? block->count : instruction->rep_steps;
}

static int compare_callers(const void *left, const void *right)
{
	const struct code_caller *a = left, *b = right;
	if (a->inclusive != b->inclusive)
		return ORDER(b->inclusive, a->inclusive);
	return a->calls != b->calls ? ORDER(b->calls, a->calls) : ORDER(a->function, b->function);
}

static int compare_functions(const void *left, const void *right)
{
	const struct code_function *a = *(const struct code_function *const *)left,
				   *b = *(const struct code_function *const *)right;
	if (a->instructions != b->instructions)
		return ORDER(b->instructions, a->instructions);
	return text_equal(a->name, b->name) ? ORDER(a->address, b->address) : strcmp(a->name, b->name);
}

void code_functions_sort(struct code_function *array, struct code_context *contexts)
{
	SCOPED(array_free) struct code_function *unsorted = COPY_OF(array);
	SCOPED(array_free) const struct code_function **order = NULL;
	SCOPED(free) uint32_t *places = allocate(arrlenu(array), sizeof *places);
	FOR_EACH(function, unsorted)
		arrput(order, function);
	if (order)
		qsort((void *)order, arrlenu(order), sizeof(void *), compare_functions);
	for (uint32_t i = 0; i < arrlenu(order); i++) {
		array[i] = *order[i];
		places[order[i] - unsorted] = i;
	}
	FOR_EACH(function, array) {
		FOR_EACH(caller, function->callers)
			caller->function = places[caller->function];
		SORT(function->callers, compare_callers);
	}
	FOR_EACH(context, contexts)
		context->function = places[context->function];
}

double code_functions_total(const struct code_function *array, enum code_event work)
{
	double sum = 0;
	FOR_EACH(function, array)
		sum += code_function_count(function, work);
	return sum;
}

bool code_functions_have_graph(const struct code_function *array)
{
	return array && !isnan(array->inclusive);
}

bool code_functions_are_simulated(const struct code_function *array)
{
	return code_functions_total(array, CODE_SIM_CYCLES) > 0;
}

bool code_function_is_stub(const struct code_function *function)
{
	return text_ends(function->name, "@plt");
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

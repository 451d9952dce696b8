// Where a region's instructions went, as --count found it: by function, and by basic block.
#pragma once

#include "base/containers.h"
#include "profile/simulation.h"

enum { CODE_MAX_BYTES = 15 };

// How the last instruction of a block passes control on.
enum block_end {
	BLOCK_FALLS_THROUGH,
	BLOCK_JUMPS,
	BLOCK_BRANCHES,
	BLOCK_JUMPS_INDIRECTLY,
	BLOCK_CALLS,
	BLOCK_CALLS_INDIRECTLY,
	BLOCK_RETURNS,
	BLOCK_END_COUNT,
};

struct code_instruction {
	uint8_t size, bytes[CODE_MAX_BYTES];
	uint32_t line;	   // 0 if it is not known.
	uint32_t source;   // With a line: an index into the function's sources.
	double rep_steps;  // 0 for all but a `rep` instruction.
	double *simulated; // NULL without --simulate. Otherwise SIM_EVENT_COUNT totals, to be freed with it.
};

// Addresses are link-time ones, as objdump prints them. Code that was made at run time has those of the run.
struct code_block {
	uint64_t address;
	uint64_t target; // Of a jump, a branch or a call that is not indirect. Otherwise 0.
	enum block_end end;
	double count;			       // How often each of its instructions ran.
	double taken;			       // How often its branch was. 0 for the other ends.
	struct code_instruction *instructions; // array
};

// A function's `inclusive` is the sum of its callers', and of what it cost where no call of it was seen to begin, as
// where the region did. A recursive call adds to `calls`, and to `inclusive` only by way of the outermost.
struct code_caller {
	uint32_t function; // An index into the region's functions.
	uint64_t site;	   // One of the instructions there that made these calls, or 0.
	double calls, inclusive;
};

// A node of the calling-context tree. Its parent comes before it.
#define NO_CONTEXT UINT32_MAX
struct code_context {
	uint32_t parent;     // Or NO_CONTEXT.
	uint32_t function;   // An index into the region's functions.
	double instructions; // Its own, and those of the contexts below it that were too small to keep.
};

// The counts are the function's own, without its callees', so that those of a region's functions add up to its totals.
struct code_function {
	char *name; // As -r takes it. One without a symbol is 0xADDRESS@FILE, and a stub NAME@plt.
	char *file; // The path of one of the profile's files. NULL for code that was made at run time.
	uint64_t address;
	double instructions, branches, rep_steps;
	double calls, inclusive;	   // Instructions, with its callees'. NaN in a profile that has no call graph.
	struct code_caller *callers;	   // array, the costliest first
	double simulated[SIM_EVENT_COUNT]; // The sums of its instructions'.
	char **sources;			   // array of paths
	struct code_block *blocks;	   // array, by address: those that ran
};

void code_blocks_free(struct code_block *array);
void code_functions_free(struct code_function *array);

// The events that are kept by function.
enum code_event {
	CODE_INSTRUCTIONS,
	CODE_BRANCHES,
	CODE_REP_STEPS,
	CODE_FIRST_SIMULATED, // They follow in the order of enum simulated_event.
	CODE_L1I_MISSES = CODE_FIRST_SIMULATED + SIM_L1I_MISSES,
	CODE_BRANCH_MISSES = CODE_FIRST_SIMULATED + SIM_BRANCH_MISSES,
	CODE_SIM_CYCLES = CODE_FIRST_SIMULATED + SIM_CYCLES,
	CODE_EVENT_COUNT = CODE_FIRST_SIMULATED + SIM_EVENT_COUNT,
};
extern const char *const code_event_keys[CODE_EVENT_COUNT]; // In JSON.
extern const char *const code_event_names[CODE_EVENT_COUNT];
extern const char *const code_event_descriptions[CODE_EVENT_COUNT];
enum code_event code_event_named(const char *event); // CODE_EVENT_COUNT for any other.
double code_function_count(const struct code_function *function, enum code_event work);
double code_instruction_count(const struct code_block *block, const struct code_instruction *instruction,
			      enum code_event work);

// Puts the costliest functions and callers first, and keeps the indexes of callers and contexts right.
void code_functions_sort(struct code_function *array, struct code_context *contexts);
double code_functions_total(const struct code_function *array, enum code_event work);
bool code_functions_have_graph(const struct code_function *array);
bool code_functions_are_simulated(const struct code_function *array);
bool code_function_is_stub(const struct code_function *function); // Of the PLT.
bool code_function_is_nameless(const struct code_function *function);

uint64_t code_block_end(const struct code_block *block); // The address after it.
static inline bool code_block_has_target(const struct code_block *block)
{
	return block->end == BLOCK_JUMPS || block->end == BLOCK_BRANCHES || block->end == BLOCK_CALLS;
}

static inline double code_block_instructions(const struct code_block *block)
{
	return block->count * (double)arrlen(block->instructions);
}

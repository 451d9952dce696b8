// Counts samples by their stacks of functions. It grows with the number of different stacks, and not of samples.
#pragma once

#include "binary/binary.h"
#include "profile/samples.h"
#include "trace/jit_code.h"

#define NO_FUNCTION UINT64_MAX

struct code_address {
	struct binary *binary; // NULL for code that has no file.
	uint64_t address;
};

struct stack_counts;
struct stack_counts *stack_counts_create(void);
void stack_counts_destroy(struct stack_counts *counts);

// The number of the function that starts at `start` in a file, whose address may be NO_FUNCTION.
uint32_t stack_counts_function(struct stack_counts *counts, struct code_address start);
// The same for the code at `address` that has no file. If `jit` has no name for it yet, it is asked again at the end.
uint32_t stack_counts_jit_function(struct stack_counts *counts, const struct jit_code *jit, uint64_t address);
// The number of a stack, from an array of function numbers with the innermost first.
uint32_t stack_counts_stack(struct stack_counts *counts, const uint32_t *functions);
void stack_counts_add(struct stack_counts *counts, uint32_t stack);
// Names the functions of the stacks that were counted, and fills in those and the stacks.
void stack_counts_finish(const struct stack_counts *counts, struct samples *samples);

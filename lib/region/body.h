// A function's instructions, and the ways between them.
#pragma once

#include "arch/arch.h"
#include "binary/frames.h"

struct body {
	uint64_t entry;
	struct span *pieces;	  // array: the function, and its cold parts
	struct insn *insns;	  // array, sorted
	struct landing_pad *pads; // array
	size_t *indirect_targets; // array: what no direct edge leads to, and so a jump table may
	int32_t *targets; // For each instruction that is a direct jump or branch, the index of its target, or -1.
	bool decoded_whole;
};

// The function around `address`. False, with an empty body, if none is known.
bool body_open(struct binary *bin, uint64_t address, struct body *out);
// The function that starts at `entry`, however little is known about it.
void body_open_at(struct binary *bin, uint64_t entry, struct body *out);
void body_release(struct body *body);

// The instruction that starts at `address`, or -1.
ptrdiff_t body_index(const struct body *body, uint64_t address);
// Replaces the contents of the array *out.
void body_successors(const struct body *body, size_t index, size_t **out);
// Whether control may leave the body there, other than by a return or a call.
bool body_escapes(const struct body *body, size_t index);

// One flag for each instruction, all false. The caller frees them.
bool *body_flags(const struct body *body);
// The first index from `start` on whose flag is set, or the number of instructions. It skips the others quickly.
size_t body_next_flag(const struct body *body, const bool *flags, size_t start);
#define FOR_EACH_FLAG(index, body, flags)                                                                              \
	for (size_t index = body_next_flag(body, flags, 0); index < arrlenu((body)->insns);                            \
	     index = body_next_flag(body, flags, index + 1))
// Marks `start` and what can be reached from it without entering an instruction that is `barred`, which may be NULL.
void body_reach(const struct body *body, size_t start, const bool *barred, bool *reached);
// Flags the instructions on the ways from `start` back to itself that enter none that is `barred`. The caller frees
// them.
bool *body_loop(const struct body *body, size_t start, const bool *barred);

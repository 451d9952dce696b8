// Decides where jumps go, so that every site is reached through relocated code and needs no trap.
//
// A window is a run of instructions that are relocated. A jump overwrites the start of the run, and control can no
// longer come to the rest of the originals, because every instruction that leads there is relocated too. Windows that
// depend on each other in that way form a group. Most groups are a single window.
//
// All addresses are link-time ones. To install a group:
//  1. Emit `insns` in order, each after its stub if it is a site. The "copy" of an instruction begins at that stub.
//  2. Write `jumps`. No other byte of the program changes.
//  3. Move to its copy every thread, and every signal frame, that stands at one of `insns` which has no jump.
// A group is installed or removed as a whole, and independently of the others. No return address, landing pad or entry
// of a jump table needs to change: a relocated call must push its original return address, as arch_relocate's does.
#pragma once

#include "region/window_request.h"

enum { TARGET_IS_ORIGINAL = -1 };

struct window_insn {
	struct insn insn;
	// The index of the instruction whose copy this jump or branch must go to, or TARGET_IS_ORIGINAL. Set
	// insn.target to that copy before arch_relocate; the size of the result does not depend on it.
	int32_t target_index;
	// It runs on into the copy of the next in the array: use arch_drop_way_on. Otherwise, if it runs on at all, it
	// goes back to the original code.
	bool falls_to_next;
};

struct window_jump {
	uint64_t address; // That of insns[index].
	// If 0, `address` gets a jump of JUMP_SIZE to the copy. Otherwise it gets one of SHORT_JUMP_SIZE to this
	// address, which gets the long one. A trampoline lies in padding, or in spare bytes of one of the group's
	// windows.
	uint64_t trampoline;
	uint32_t index;
};

// Both lists are sorted by address, and belong to the plan.
struct window_group {
	const struct window_insn *insns;
	const struct window_jump *jumps;
	size_t insn_count, jump_count;
};

struct window_plan {
	struct window_group *groups;	 // array, sorted by first instruction
	struct window_refusal *refusals; // array, sorted
	struct window_insn *insns;	 // array: those of all groups
	struct window_jump *jumps;	 // array: those of all groups
};

// Every site is then either among the instructions of exactly one group, or refused. `maps` stands for the file, and
// makes later requests cheap.
void window_plan_init(struct window_plan *plan, struct code_map_cache *maps, const struct window_request *request);
void window_plan_release(struct window_plan *plan);

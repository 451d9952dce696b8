// Chooses which instructions are relocated, and which of them get a jump.
#pragma once

#include "region/window_request.h"

struct chosen_insn {
	struct insn insn;
	bool has_jump;	     // If not, all that leads to it is relocated too.
	uint64_t trampoline; // Of its jump, or 0.
};

// Returns an array, sorted by address, and appends to the array *refusals. The caller frees both.
struct chosen_insn *window_search(struct code_map_cache *maps, const struct window_request *request,
				  struct window_refusal **refusals);

// One simple window at a time, for patching a site when it is first hit.
#pragma once

#include "arch/stub.h"
#include "region/code_map.h"
#include "region/site.h"
#include "region/window_plan.h"

enum { MAX_WINDOW_INSNS = 8 };

struct window {
	struct span span;    // May end in padding, which is not among the instructions.
	uint64_t trampoline; // Or 0.
	size_t count;
	struct insn insns[MAX_WINDOW_INSNS];
};

// NULL, or why no single window holds all the sites of the request.
const char *window_find(struct code_map_cache *maps, const struct window_request *request, struct window *out);

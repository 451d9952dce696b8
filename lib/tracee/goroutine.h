// How the record that Go keeps of a goroutine, its struct g, begins. perforate's runtime uses this too.
#pragma once

#include "binary/span.h"

struct goroutine {
	struct span stack;
	uint64_t go_guard, c_guard;
};

// A thread's own stacks are described by a g too. Where the C library starts the threads, C code may have begun on such
// a stack before there was one, so it has to stay the thread's. Otherwise it lies in Go's heap like the others.
static inline bool goroutine_runs_at(const struct goroutine *g, uint64_t sp, bool has_c_library)
{
	return span_holds(g->stack, sp) && (!has_c_library || g->c_guard == UINT64_MAX);
}

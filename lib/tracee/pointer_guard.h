// How a C library hides the address in a jmp_buf. musl's is all zeros. The runtime uses this too.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pointer_guard {
	uint64_t secret;
	bool rotates;
};

static inline uint64_t pointer_demangle(struct pointer_guard guard, uint64_t saved)
{
	enum { ROTATION = 17 };
	return (guard.rotates ? saved >> ROTATION | saved << (64 - ROTATION) : saved) ^ guard.secret;
}

// What is asked of a plan of windows, and what it may refuse.
#pragma once

#include "arch/arch.h"
#include "binary/span.h"

struct code_map_cache;

enum window_shapes {
	WINDOWS_ANY,
	// Each group is one window of adjacent instructions, with one jump, at the first. No target is a copy, and
	// trampolines lie in padding.
	WINDOWS_SIMPLE,
	// As simple, and only the last instruction may be a branch, so that what a window retires is known.
	WINDOWS_ONE_EXIT,
};

struct window_request {
	const uint64_t *sites; // Instructions to relocate. Any order will do, but a sorted one is quickest.
	size_t site_count;
	enum window_shapes shapes;
	// NULL, or tells which bytes must be left alone. It must cover traps that are to stay, and for each group that
	// is installed already, its jumps, its trampolines and all bytes of all its instructions. A span is
	// taken if any byte of it is.
	bool (*is_taken)(void *context, struct span span);
	void *context;
	bool moves_syscalls; // The sites that are system calls never sleep, and so may be moved.
};

// A site that has to trap. No group touches its instruction.
struct window_refusal {
	uint64_t site;
	const char *reason; // Static text, for people.
	// If not 0, the start of the first span that was taken. If a group has that span, ask again for this site and
	// the group's together, with the group's bytes not taken, and replace the group.
	uint64_t taken_at;
};

// What the patch engine keeps for a run, an address space and a thread. Private to lib/patch.
#pragma once

#include "patch/recorder.h"
#include "region/window.h"
#include "tracee/thread.h"

enum patch_state {
	PATCH_LIVE,
	PATCH_SUSPENDED, // The window has its instructions and traps back, until no thread is inside it.
	PATCH_DISCARDED,
};

struct patch_step {
	uint64_t address; // Of the original instruction.
	uint16_t offset;  // In the patch's code.
	struct stub_request request;
	struct stub_layout stub;	 // Of size 0 if there is none.
	struct extra_work before, after; // What the patch retires on the way to its first stub, and on from its last.
	struct relocated moved;
};

struct patch {
	struct span code, window;
	uint64_t trampoline, generation;
	enum patch_state state;
	unsigned failures;
	size_t count;
	struct patch_step steps[MAX_WINDOW_INSNS];
	uint8_t original[MAX_WINDOW_INSNS * INSN_MAX_SIZE], trampoline_original[JUMP_SIZE];
};

struct patch_entry {
	uint64_t code_start;
	struct patch *patch;
};

struct ring {
	struct ring_header *header; // perforate's mapping.
	uint64_t address;	    // The program's.
	uint64_t listed_as;	    // Its thread pointer, while the directory has it.
	uint64_t inherited;	    // A thread pointer that it has in common with its parent, or 0.
	size_t usable;		    // How much of it is free of page faults.
	const char *refusal;	    // Why the thread has to trap.
	unsigned traps;
	bool is_ready, was_full;
	bool follows_stop; // None of the program's code runs between the resume and the next record.
	bool repeats;	   // That record is of a crossing that has been accounted for, and only tells the time.
	bool lacks_return; // The latest record's return address cannot be watched.
	uint64_t learned;  // The latest return address that was new.
	struct span stack;
	uint64_t cost_owed, lowest_page;
	uint64_t bases[MAX_RING_COUNTERS]; // perforate's own counts when the heads were 0.
	uint32_t heads[MAX_RING_COUNTERS];
};

struct address_pair {
	uint64_t key, value;
};

struct patch_space {
	struct patch_entry *patches;		// array, sorted
	struct address_pair *patched_bytes;	// map: from each byte of a window or a trampoline to its patch's code
	struct address_pair *stacked_addresses; // map: code addresses that were on some stack when it was attached to
	bool *ring_places;			// array: which are in use
	bool has_directory;
};

static inline struct recorder *recorder_of(const struct tracee *tracee)
{
	return tracee->engine_state;
}

static inline struct patch_space *patches_of(const struct address_space *space)
{
	return space->engine_state;
}

static inline struct ring *ring_of(const struct thread *thread)
{
	return thread->engine_state;
}

// What the count engine keeps for a run, an address space and a thread. Private to lib/count.
#pragma once

#include "count/cache.h"
#include "trace/jit_code.h"
#include "tracee/shared.h"

// Of a run.
struct count_engine {
	bool records_crossings; // Those in translated code may do without a stop.
	bool saw_changed_code;
};

struct bank_use {
	uint32_t *regions; // array: those that its counts are for
	uint64_t set, used_at;
	uint64_t seen[WORK_COUNT]; // Its totals that the meter has.
};

// A thread's log of crossings, and its banks of counters after it.
struct bank_set {
	struct shared shared;
	struct bank_use *banks; // array
	uint64_t clock;		// For `used_at`.
	struct span frames;	// Where sp has been at the crossings that may be recorded.
	bool has_transitions;
};

struct code_page {
	uint64_t key;
	uint8_t *value; // NULL if it cannot be read.
};

// Of an address space.
struct translator {
	struct shared code;
	struct code_cache *cache;
	struct bank_set *spare;	  // array: those of threads that have ended
	struct mapping *mappings; // As they last were, or NULL.
	struct code_page *pages;  // map: read at this stop
	struct span *rewritten;	  // array: code of files that the program has made writable
	struct jit_code *jit;	  // The block counts'. NULL until code without a file is met.
};

enum sigreturn { SIGRETURN_NONE, SIGRETURN_BEFORE, SIGRETURN_INSIDE };

// Of a thread.
struct translation {
	struct bank_set banks;
	bool has_given_up;
	bool has_no_clock;    // It may have forbidden reading the CPU's, which a record does.
	uint64_t child_start; // For a new thread whose parent was in translated code.

	// What the stop has shown.
	bool trap_has_merged;
	enum fragment_trap trap;

	// How to go on.
	uint64_t past_probe, past_check; // The address whose probe, or whose check of a system call, is not to run.
	enum sigreturn sigreturn;
	bool is_stepping;
	struct insn stepped; // Of size 0 if it is unknown.

	// A thread whose calls follow each other closely stays in translated code between them, and so needs no stops.
	bool lingers, may_record;
	unsigned quick_returns;
	uint64_t left_at, watched_since, crossings;
	uint64_t resumed_ticks, resumed_at;
};

static inline struct count_engine *count_engine_of(const struct thread *thread)
{
	return thread->space->tracee->engine_state;
}

static inline struct translator *translator_of(const struct address_space *space)
{
	return space->engine_state;
}

static inline struct translation *translation_of(const struct thread *thread)
{
	return thread->engine_state;
}

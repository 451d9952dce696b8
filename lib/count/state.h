// What the count engine keeps for a run, an address space and a thread. Private to lib/count.
#pragma once

#include "count/cache.h"
#include "count/pages.h"
#include "count/replay.h"
#include "tracee/shared.h"

struct spare_cache {
	struct shared code;
	struct code_cache *cache;
	struct code_pages pages;
	const struct binary *program;
	uint64_t bias;
};

// Which threads perforate attends to while it has no stop to handle.
struct attendance {
	struct thread **heard;	// array: those whose requests it polls for
	struct thread **behind; // array: those that may have full buffers
	uint64_t deaf_until, penalty;
	long preemptions; // Of perforate, when a thread last gave up waiting.
};

struct lent_worker {
	struct cache_worker *worker;
	struct thread *thread; // That had it last, or NULL.
};

// Of a run.
struct count_engine {
	struct attendance attendance;
	struct spare_cache *spare;   // array, the latest last
	struct lent_worker *workers; // array
	bool records_crossings;	     // Those in translated code may do without a stop.
	bool simulates;
	bool saw_changed_code;
};

enum { TRACE_BUFFERS = 8 };

// A thread's block and its buffers.
struct trace {
	struct shared shared;
	size_t capacity; // Of its first buffers.
	struct used_buffer {
		size_t index;
		uint64_t end;  // By the thread's own account, once it is full.
	} used[TRACE_BUFFERS]; // The replay is in the first, and the thread in the last.
	size_t used_count;
	uint64_t limit;	     // In the last.
	uint64_t latest_end; // Of the buffer before the last.
	bool has_learned;
};

// Of an address space.
struct translator {
	struct shared code;
	struct code_cache *cache;
	const struct binary *program; // With its bias, what the cache is for.
	uint64_t bias;
	struct trace *spare;	  // array: those of threads that have ended
	struct mapping *mappings; // As they last were, or NULL.
	struct code_pages pages;
	struct span *rewritten;	      // array: code of files that the program has made writable
	uint64_t replayed, routed_at; // Bytes of trace: by now, and when routes were last sought.
	struct jit_code *jit;	      // The block counts'. NULL until code without a file is met.
};

enum sigreturn { SIGRETURN_NONE, SIGRETURN_BEFORE, SIGRETURN_INSIDE };

// Of a thread.
struct translation {
	struct trace trace;
	struct replay_state replay;
	const struct probe_record *probe;   // One that the replay has come to, and that has yet to be accounted for.
	bool is_draining, is_inside;	    // The second: it was last resumed in translated code.
	const struct code_piece *returning; // Of a recorded crossing, while that is accounted for.
	uint64_t returning_sp;
	bool has_given_up;
	bool has_no_clock;    // It may have forbidden reading the CPU's, which a record does.
	uint64_t child_start; // For a new thread whose parent was in translated code.

	// Its requests.
	bool is_heard, is_behind;
	bool is_running; // While perforate translates for it.
	uint64_t asked_at, displaced_at;

	// What the stop has shown.
	bool trap_has_merged, faulted_before_syscall;
	enum fragment_trap trap;

	// How to go on.
	uint64_t past_probe, past_check; // The address whose probe, or whose check of a system call, is not to run.
	enum sigreturn sigreturn;
	uint64_t sigreturn_sp; // Not 0: its calls have yet to follow a sigreturn.
	bool has_entered_handler;
	bool has_left_handler, defers_preemption; // The first: just before it last entered translated code.
	bool is_stepping;
	struct insn stepped; // Of size 0 if it is unknown.

	// A thread whose calls follow each other closely stays in translated code between them, and so needs no stops.
	bool lingers, may_record;
	unsigned quick_returns, probe_traps; // The second since it came from the original code.
	uint64_t entered_sp;
	uint64_t left_at, watched_since, crossings;
	uint64_t resumed_ticks, resumed_at, crossed_at;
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

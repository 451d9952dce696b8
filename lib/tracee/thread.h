// A traced thread, as the probes and the engines see it.
#pragma once

#include "meter/meter.h"
#include "tracee/address_space.h"
#include "tracee/probe_signals.h"

// What to add to an address on the current stack, and which stack that is.
struct position {
	uint64_t stack, offset;
	bool shared_thread, is_goroutine;
};

// Threads that share signal handlers.
struct process {
	size_t members;
	struct signal_action actions[PROBE_SIGNALS];
	struct totals ended; // Of the threads that have gone.
};

struct resolving {
	uint64_t return_address, resolver;
	struct site_plan *plan;
};

// The rest of a write that a stop cut short.
struct transfer {
	struct regs call; // As the program will see its call end, with the count so far.
	uint64_t size;
	bool is_active, is_inside;
};

// Of a system call that has been restarted.
struct timeout {
	uint64_t deadline;   // 0 if there is no such call.
	double length;	     // In nanoseconds.
	uint64_t restart_pc; // On Arm, where the thread stands from a restart until it is in the call again. Or 0.
	int result;
	bool is_inside;
};

struct thread {
	struct task *task;
	struct address_space *space;
	struct process *process;
	struct meter *meter;
	struct account_thread *account;
	struct totals summed;	  // The latest reading for process scope.
	uint64_t generation_seen; // The space's, when it was last resumed.
	bool is_new;		  // It has not had its first stop.
	bool held;		  // Kept stopped until the other threads have been let go.
	uint64_t resume_at;	  // Not 0: it is running an empty interval, and then goes on here.

	struct transfer transfer;
	struct timeout timeout;
	bool has_unreachable_memory; // It was forked so, and has yet to stop.
	uint64_t forked_at;	     // The generation of its parent's space then.
	void *engine_state;
	uint64_t moved_from; // Not 0: it stopped there, and the engine has moved it to the original code.
	bool is_dying;	     // Of the signal that it is about to get, with a core dump.
	bool keeps_stop;     // Its stop has yet to be looked at, and an injected call would replace it.
	enum { INJECTION_UNKNOWN, INJECTION_SAFE, INJECTION_UNSAFE } injection; // At this stop.

	struct span own_stack, alternate_stack;
	struct position alternate_position;

	uint64_t landing; // Where an exception or longjmp is about to land, or 0.
	enum arrival arrival;
	uint64_t cleanup; // Where a thread that is exiting goes when the landings below are done, or 0.
	bool is_exiting;
	bool has_lost_stack;		 // By an exec.
	struct call_site call_site;	 // The latest that the account has asked for.
	struct resolving *resolving;	 // array
	uint64_t mmap_return, mmap_size; // Of an mmap of code that it has called. The first is otherwise 0.

	uint64_t signal_mask; // What the program believes that it is.
	bool entering_handler;
	struct regs interrupted; // By the signal whose handler it is entering.
	bool watching_handler;	 // Its system calls stop, until SIGTRAP is blocked or not as it was before the handler.
	bool blocked_before_handler;
};

// What the program believes it to be, for one of PROBE_SIGNALS.
static inline struct signal_action *thread_action(const struct thread *thread, int signal)
{
	return &thread->process->actions[probe_signal_index(signal)];
}

// Whether its next crossing may need more than a record can tell.
bool thread_needs_stops(const struct thread *thread);
struct open_regions thread_open_regions(const struct thread *thread);
// Marks the regions of a site that could not be probed.
void thread_miss_site(struct thread *thread, const struct site *site);
// At a SIGTRAP: whether a trap instruction raised it. *has_merged is set if the program's own was pending too.
bool thread_has_trapped(struct thread *thread, bool *has_merged);

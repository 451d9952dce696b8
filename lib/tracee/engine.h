// An engine spares threads the stop at each breakpoint, or counts what they do between. It keeps its state behind the
// `engine_state` of the tracee, of each address space and of each thread, and nothing else looks inside.
#pragma once

#include "arch/sample.h"
#include "meter/core_meter.h"
#include "trace/tracer.h"

struct address_space;
struct breakpoint;
struct site;
struct thread;
struct tracee;

struct engine_summary {
	const char *name;
	size_t doubtful_faults;	 // Page faults that were stubs' first touches of the stack.
	double stop, stub;	 // What was last subtracted for each, in nanoseconds; NaN if there was none.
	enum core_access access; // To the CPU's counters.
	double read;		 // What reading them adds to a call, in nanoseconds; or NaN.
	bool lacks_user_reads;	 // That is why all threads trap.
	bool has_uneven_work;	 // The counters give the same code different counts of instructions or branches.
	bool code_changed;	 // Under its translation.
};

// Whose a SIGTRAP is.
enum trap_owner { OWNER_UNKNOWN, OWNER_PROGRAM, OWNER_ENGINE };

// A trap in an engine's own code.
struct engine_trap {
	struct breakpoint *breakpoint; // The one that it stands for, or NULL.
	bool has_merged;	       // With a SIGTRAP of the program's, which must be sent again.
	bool is_at_syscall;
	bool is_reading; // The thread wants its counts, and knows what this stop adds to them.
};

// Where a probe is, and where the program may have copied it to.
struct copied_probe {
	uint64_t original, copy;
};

// Each but `name` and `create` may be NULL.
struct engine_ops {
	const char *name;
	bool moves_code; // It replaces the program's instructions, so it must know where threads will return to.

	// Over a run.
	bool (*create)(struct tracee *tracee); // False if it cannot work here, and traps must do.
	void (*destroy)(struct tracee *tracee);
	void (*summarize)(const struct tracee *tracee, struct engine_summary *summary);
	void (*tick)(struct thread *thread, uint64_t now); // The thread may be running.
	// Works for running threads until a stop is there or nothing is left. True if it has only paused, for a tick.
	bool (*attend)(struct tracee *tracee, struct tracer *tracer);

	// Over the life of an address space.
	void (*create_space)(struct address_space *space, const struct address_space *parent); // NULL unless it forked.
	void (*attached)(struct thread *thread); // For each of its threads, while all are stopped.
	// In a forked child, whose memory may or may not have the changes after `generation`.
	void (*catch_up)(struct thread *thread, uint64_t generation);
	void (*restore_code)(struct thread *thread); // perforate is leaving, and other threads may be running.
	void (*unmap)(struct thread *thread);	     // The last thread is about to be let go.
	void (*destroy_space)(struct address_space *space);

	// To code.
	struct breakpoint *(*plant)(struct thread *thread, uint64_t address); // In place of breakpoint_plant_trap.
	// Or before a site gains actions. `site` is NULL for a hook that is added late.
	void (*before_new_site)(struct thread *thread, const struct site *site, uint64_t address);
	void (*sites_planted)(struct thread *thread);		       // Those of the files that have just been loaded.
	bool (*covers)(struct address_space *space, uint64_t address); // The bytes there are the engine's.
	// The instruction there is reached only by way of a jump before it.
	bool (*hides)(struct address_space *space, uint64_t address);
	// Where the engine has moved the instruction at `address`, or 0.
	uint64_t (*moved_to)(struct address_space *space, uint64_t address);
	// An array with each of its jumps, and where a copy of it would have to lie to lead to `target`.
	struct copied_probe *(*list_jumps_to)(struct address_space *space, uint64_t target);
	void (*before_syscall)(struct thread *thread); // At one that may change signals or mappings.
	void (*before_unload)(struct thread *thread);
	void (*unloaded)(struct address_space *space, struct span span);
	// For a sampler: whether the frame is in the engine's code. If so, moves it to the original and sets *found.
	bool (*locate_frame)(struct address_space *space, struct frame_registers *frame, bool *found);

	// Over the life of a thread.
	void (*begin_thread)(struct thread *thread);
	void (*cloned)(struct thread *parent, struct thread *child, uint64_t clone_flags);
	void (*started)(struct thread *thread);		     // At the first stop of a new one.
	int64_t (*clock_error)(const struct thread *thread); // As ended_call has it, for now.
	void (*let_go)(struct thread *thread);		     // Its registers must now be wholly the program's.
	void (*end_thread)(struct thread *thread);	     // Its open calls are ended just afterwards.

	// At a stop, in this order.
	// True if the engine has dealt with the stop and resumed the thread, so that nothing else hears of it.
	bool (*absorbs)(struct thread *thread, const struct stop *stop);
	void (*stopped)(struct thread *thread, const struct stop *stop);
	// For OWNER_ENGINE it fills in *trap, and has moved the thread to the original code.
	enum trap_owner (*claim_trap)(struct thread *thread, struct engine_trap *trap);
	void (*serve)(struct thread *thread); // A trap of the engine's that stands for no breakpoint.
	// Whether the engine accounts for this hit itself, and follows all its hooks but STOPPING_HOOKS.
	bool (*takes_hit)(struct thread *thread, struct breakpoint *breakpoint, const struct engine_trap *trap);
	void (*count_return)(struct thread *thread, const struct insn *insn); // It is counted before it runs.
	// Where the thread goes on after a hit, or 0 for the usual way. `has_crossed`: it is in the account by now.
	uint64_t (*pass)(struct thread *thread, struct breakpoint *breakpoint, const struct engine_trap *trap,
			 bool has_crossed);
	bool (*own_fault)(struct thread *thread, int signal); // True if the engine caused it, and it is not delivered.
	// True if the engine has blocked the signal for a moment. The kernel then queues it again, when it is passed
	// on.
	bool (*defers)(struct thread *thread, int signal);
	// Moves the thread to the original code, where it gets `signal` unless that is 0. Returns whether it has
	// crossed the site at which it then stands.
	bool (*leave)(struct thread *thread, int signal);
	void (*handler_entered)(struct thread *thread);
	// Moves the thread to the code in which it is to go on, and says how it must be resumed.
	enum resume (*choose_code)(struct thread *thread);
	void (*before_resume)(struct thread *thread);
};

// These call an operation of the tracee's engine, if it has it. The answer is otherwise 0.
#define ENGINE_TELL(tracee, operation, ...)                                                                            \
	((tracee)->engine->operation ? (tracee)->engine->operation(__VA_ARGS__) : (void)0)
#define ENGINE_ASK(tracee, operation, ...) ((tracee)->engine->operation ? (tracee)->engine->operation(__VA_ARGS__) : 0)

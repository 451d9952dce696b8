// What the patch engine keeps for a run, an address space and a thread. Private to lib/patch.
#pragma once

#include "arch/stub.h"
#include "patch/runtime/block.h"
#include "tracee/shared.h"

struct patch_run {
	struct live_settings meter;
	size_t fault_events[MAX_FAULT_RINGS];
	struct core_settings core;
	const struct counter_group **groups; // array: the CPU's counters that threads read, or NULL
	int32_t cost_after_reading;
	bool reads_every_call; // Some were asked for by name.
	bool has_uneven_work;  // Calibration saw the same code retire different counts.
	double read_cost;      // What reading them directly adds to a call, in nanoseconds.
	char **refusals;       // array: the reasons that threads were given
	double crossing_cost;  // In nanoseconds. NaN until the runtime has been calibrated.
	struct shared run_counts;
	size_t region_count, doubtful_faults;
	bool has_first_thread; // The one that gets its block before it needs it.
};

// One moved instruction, after its stub if it has one.
struct patch_step {
	uint64_t address; // Of the original.
	uint32_t offset;  // In the patch's code.
	uint8_t size;	  // Of the original.
	bool has_jump;
	uint64_t trampoline;		 // That its jump goes by, or 0.
	struct stub_layout stub;	 // Of size 0 if there is none.
	struct extra_work before, after; // What the patch retires on the way to its first stub, and on from its last.
	struct relocated moved;
};

enum patch_state {
	PATCH_LIVE,
	PATCH_SUSPENDED, // The program has its instructions and traps back, until no thread can return among them.
	PATCH_FOR_TRAP,	 // One instruction with no jump, which a thread is sent to from its trap.
	PATCH_DISCARDED, // Its code stays, as threads may be in it.
};

// The code for one group of windows.
struct patch {
	struct span code;
	uint64_t generation;
	enum patch_state state;
	size_t count;
	struct patch_step steps[]; // Sorted.
};

struct patch_entry {
	struct span span;
	struct patch *patch;
};

struct address_pair {
	uint64_t key, value;
};

// An address_table, and perforate's own copy of what is in it.
struct answers {
	struct address_pair *known; // map
	struct address_table *table;
	size_t room, listed;
};

// A block, with the place for the pages of its thread's counters.
struct block_place {
	struct runtime_block *block; // perforate's mapping.
	uint64_t address, pages;
	struct span *mapped; // array: the pages that its latest thread left behind
	uint8_t *calls;	     // perforate's mapping of its ring of calls.
	size_t call_room;
	// array: perforate's mappings of the rings among those pages. The kernel charges locked memory to the process
	// that maps a ring first and refunds the one that unmaps it last, so perforate must be both.
	struct switch_ring **rings;
};

struct patch_space {
	struct memory_view view; // Of the segments.

	struct patch_entry *by_code;		// array, sorted
	struct patch_entry *by_original;	// array, sorted: the bytes that live and suspended patches have claimed
	struct address_pair *trap_stubs;	// map: from a breakpoint to the code of its PATCH_FOR_TRAP
	uint64_t *pending;			// array: breakpoints that are to get jumps with the next batch
	struct address_pair *stacked_addresses; // map: code addresses that were on some stack when it was attached to
	bool has_unseen_stacks;
	size_t stubs_written;

	uint64_t blocks; // The zone or the directory, or 0 before the first patch.
	bool has_directory_pages;
	uint64_t runtime, runtime_generation; // Where its code is, or 0.
	struct shared *segments;	      // array
	struct shared run_counts;	      // Only the program's mapping.
	struct runtime_space *shared;	      // perforate's mapping, or NULL.
	uint64_t shared_address;
	struct block_place *spare; // array
	size_t block_count;
	bool is_recalled;

	struct answers watches, call_sites;
	struct readable_table *readable;
	struct stack_table *stack_table;
	size_t stack_room;
	uint64_t stacks_seen, stacks_version;
	struct span go_heaps[GO_HEAPS];
};

struct patch_thread {
	struct block_place place; // Its block is NULL while the thread traps.
	const char *refusal;	  // Why it has to.
	unsigned hook_traps;
	uint64_t news, calls_taken;
	bool has_counters;
	uint64_t skipped_reads, skipping_crossing;	// Reads of a counter that have faulted, in that crossing.
	const struct perf_event_mmap_page *switch_page; // perforate's mappings. This one is the meter's.
	struct switch_ring *fault_rings[MAX_FAULT_RINGS];
	uint64_t key;			 // For the directory, from its thread pointer as last seen; or 0.
	bool is_listed;			 // The directory has that key.
	uint64_t rewind_from, rewind_to; // It was halted on a trampoline, which has been taken away since.
};

static inline struct patch_run *run_of(const struct tracee *tracee)
{
	return tracee->engine_state;
}

static inline enum runtime_entry entry_for(const struct patch_run *run, enum runtime_entry plain)
{
	return !run->groups ? plain : run->core.access == ACCESS_DIRECT ? ENTRY_COUNTING : ENTRY_ON_DEMAND;
}

static inline struct patch_space *patches_of(const struct address_space *space)
{
	return space->engine_state;
}

static inline struct patch_thread *state_of(const struct thread *thread)
{
	return thread->engine_state;
}

static inline struct runtime_block *block_of(const struct thread *thread)
{
	return state_of(thread)->place.block;
}

// For what is checked and then used: another thread of the program may write there in between.
#define READ_ONCE(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define PUBLISH(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

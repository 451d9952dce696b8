// The memory that some threads share, with the files and the breakpoints in it.
#pragma once

#include "base/address_map.h"
#include "tracee/hook.h"
#include "tracee/pointer_guard.h"
#include "tracee/tracee.h"

// The record outlives the trap: a thread may have hit it just before it was taken out.
struct breakpoint {
	struct insn insn;
	struct relocated relocated;
	uint64_t slot;		 // Where the relocated code is, or 0 until it is first needed.
	const struct site *site; // Or NULL.
	unsigned hooks;
	unsigned expected; // By how many threads, as a landing or as a resolver's return.
	unsigned hits;	   // While it waits for a jump.
	bool planted, trap_noted;
	bool may_be_relocated;	  // dlopen announces a file before it applies text relocations, so `insn` may be stale.
	bool follows_call;	  // So nothing below sp is in use there.
	bool pinned;		  // It stays, as a return address or a landing that threads rely on.
	const char *why_it_traps; // Once it is known that no jump can take its place.
	uint64_t generation;	  // Of its latest change in memory.
};

// Memory of perforate's in the program, for relocated instructions.
struct arena {
	uint64_t start;
	uint64_t *owners; // array: the address of each slot's breakpoint, or 0
	size_t vacant;
	bool has_traps; // In the part that has never been used.
};
enum { SLOT_SIZE = RELOCATED_MAX_SIZE };
enum { SLOT_EMPTY_INTERVAL, SLOT_SYSCALL, SLOT_SCRATCH, FIRST_FREE_SLOT };

static inline uint64_t arena_slot(const struct arena *arena, size_t index)
{
	return arena->start + index * SLOT_SIZE;
}

struct loaded {
	struct module module;
	struct site_plan *plan;
	size_t sites_seen, changes_seen, ifuncs_seen;
	bool slots_read;
};

struct coroutine_stack {
	struct span span; // Both ends are included.
	uint64_t id;
	bool announced; // By makecontext, so that switches to and from it are seen too.
};

// Where a signal handler will return to.
struct resumption {
	uint64_t stack, sp, address;
	const struct thread *owner; // Of stack 0.
	bool crossed; // The site there has been crossed, but its instruction had not run: the next trap there is no
		      // crossing.
};

struct address_space {
	struct tracee *tracee;
	struct thread **threads;	 // array
	struct breakpoint **breakpoints; // array
	struct address_map breakpoints_by_address;
	struct arena *arenas;		// array
	struct loaded *modules;		// array
	struct coroutine_stack *stacks; // array, sorted
	struct resumption *resumptions; // array
	void *engine_state;
	uint64_t lowest_shared; // The address that shared_map_aside has tried last, or 0.
	uint64_t generation, layout_generation, stacks_generation;
	uint64_t loader_state; // The address of r_debug.r_state, or 0.
	uint64_t last_link;    // The address of the null pointer that ended the loader's list of files, or 0.
	bool probed;	       // It has, or will have, breakpoints.
	bool is_halted;	       // All its threads are stopped.
	struct pointer_guard pointer_guard; // The latest that was found to work.
	bool loader_adding, started, releasing;
	bool has_shadow_stack;	   // So no call may be moved, and no return address changed.
	bool is_go, has_c_library; // Some module is.
};

struct address_space *space_create(struct tracee *tracee);
struct address_space *space_fork(const struct address_space *parent);
void space_destroy(struct address_space *space);
struct loaded *space_module_at(const struct address_space *space, uint64_t address);
void space_add_breakpoint(struct address_space *space, struct breakpoint *breakpoint); // Takes it over.
// Whether the engine may replace instructions here.
bool space_moves_code(const struct address_space *space);

static inline struct breakpoint *breakpoint_at(struct address_space *space, uint64_t address)
{
	return address_map_get(&space->breakpoints_by_address, address);
}

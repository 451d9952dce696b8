// The patch engine's part of lib/probe: jumps to stubs, and the rings that stubs write to.
#pragma once

#include "region/window.h"

struct breakpoint;
struct image;
struct stop;
struct thread;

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
	uint64_t hop, generation;
	enum patch_state state;
	unsigned failures;
	size_t count;
	struct patch_step steps[MAX_WINDOW_INSNS];
	uint8_t original[MAX_WINDOW_INSNS * INSN_MAX_SIZE], hop_original[JUMP_SIZE];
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
	bool is_draining;  // Its stop has yet to be looked at, and an injected call would replace it.
	bool follows_stop; // None of the program's code runs between the resume and the next record.
	bool repeats;	   // That record is of a crossing that has been accounted for, and only tells the time.
	bool lacks_return; // The latest record's return address cannot be watched.
	uint64_t learned;  // The latest return address that was new.
	struct span stack;
	uint64_t cost_owed, lowest_page;
	uint64_t bases[MAX_RING_COUNTERS]; // perforate's own counts when the heads were 0.
	uint32_t heads[MAX_RING_COUNTERS];
};

// patches.c
// At a hit: patches the breakpoint, and the other sites of its function, where that is safe.
void patch_breakpoint(struct thread *thread, struct breakpoint *breakpoint);
struct patch_entry patch_entry_for(const struct patch *patch);	    // With a copy of it.
struct patch *patch_around(const struct image *image, uint64_t pc); // By its code.
struct patch *patch_over(struct image *image, uint64_t address);    // By its window or its hop.
const struct patch_step *patch_step_at(const struct patch *patch, uint64_t address);
void patch_suspend(struct thread *thread, struct patch *patch);
void patch_discard(struct thread *thread, struct patch *patch); // Accepts NULL.
void patches_restore_hops(struct thread *thread);
void patches_forget(struct image *image, struct span span);
// In a forked child, whose memory may or may not have the changes after `generation`.
void patches_undo_since(struct thread *thread, uint64_t generation);

// stubs.c
struct stub_place {
	struct patch *patch;
	const struct patch_step *step;
	size_t offset; // In the step.
};
bool stub_locate(struct image *image, uint64_t pc, struct stub_place *out);
// Where a live patch has the stub for an instruction, or the instruction itself. Otherwise 0.
uint64_t stub_address(struct image *image, uint64_t address, bool past_stub);
// These move the thread to the original code, and return whether it has crossed the site at which it then stands.
bool stub_leave(struct thread *thread, struct stub_place place);
bool stubs_leave(struct thread *thread);
// For a thread that is halfway through a record, when the ring is emptied under it.
void stub_restart(struct thread *thread);
// Records account for what whole probes retire. These are the corrections for an interval that ends or begins in one.
struct extra_work stub_work_at_stop(struct thread *thread, const struct stop *stop);
struct extra_work stub_work_at_resume(struct thread *thread);
// Whether the signal is a fault of a stub's own, which has now been dealt with.
bool stubs_own_fault(struct thread *thread, int signal);

// ring.c
bool ring_ensure(struct thread *thread);
void ring_grow(struct thread *thread, size_t size);

void ring_release(struct thread *thread);
void rings_unmap(struct thread *thread);

// directory.c
// Before a ring is made. NULL, or why stubs could not find one.
const char *directory_prepare(struct thread *thread);
bool directory_leads_to_ring(struct thread *thread);
// False while another thread has the same pointer, or the same entry.
bool directory_enter(struct thread *thread);
void directory_withdraw(struct thread *thread);
// For a child in the same memory that gets no thread pointer of its own.
void directory_note_sharing(struct thread *parent, struct thread *child);
// Clears a way to a ring that the thread has inherited, or must not keep.
void directory_disown(struct thread *thread);
void directory_unmap(struct thread *thread);

// drain.c
void drain(struct thread *thread);	   // At every stop, first.
void drain_prepare(struct thread *thread); // Before every resume.
bool drain_can_record(struct thread *thread);
void drain_forget_returns(struct image *image, struct span span);

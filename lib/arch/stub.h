// Stubs: code in the program that records a crossing into its thread's ring, with no stop. Part of a port.
#pragma once

#include "arch/arch.h"

#include <signal.h>

enum { STUB_MAX_SIZE = 1280, MAX_RING_COUNTERS = 4, MAX_CORE_COUNTERS = 8, KNOWN_RETURNS = 4096 };

// Rings lie in one zone of addresses, which is how a stub knows that the thread's pointer is perforate's.
#define RING_ZONE UINT64_C(0x6e5a00000000)
enum {
	RING_SIZE = 256 << 10,
	RING_COUNTER_SIZE = 2 * LARGEST_PAGE,
	RING_CORE_PAGES = RING_SIZE + MAX_RING_COUNTERS * RING_COUNTER_SIZE,
	RING_STRIDE = RING_CORE_PAGES + MAX_CORE_COUNTERS * RING_COUNTER_SIZE
};

// Without a ring register: the rings by thread pointer. It lies just below the zone.
struct directory_entry {
	uint64_t key; // The complement of the pointer, so that an empty entry has none.
	uint64_t ring;
};
enum { DIRECTORY_BITS = 12, DIRECTORY_SIZE = sizeof(struct directory_entry) << DIRECTORY_BITS };

static inline size_t directory_index(uint64_t pointer)
{
	return (pointer ^ pointer >> DIRECTORY_BITS ^ pointer >> (2 * DIRECTORY_BITS - 1)) % (1U << DIRECTORY_BITS);
}

// At the start of a ring. The pages of its counters follow the ring. Addresses are the program's.
struct ring_header {
	uint64_t saved[4];		       // Private to the stub.
	uint64_t next, limit;		       // It traps once `next` has reached `limit`,
	uint64_t stack_start, stack_size;      // or before recording if sp is elsewhere,
	uint64_t idle_time;		       // or if the CPU's counters have been off for any other time than this,
	uint32_t switch_limit;		       // or once the first counter has reached this,
	uint64_t known_returns[KNOWN_RETURNS]; // or if it needs a return address that is not here.
};

// The address is at this index, or at the one that differs in the last bit.
static inline size_t known_return_index(uint64_t address)
{
	return (address ^ address >> 12) % KNOWN_RETURNS;
}

struct ring_record {
	uint64_t ticks, return_address;
	uint32_t sp; // From stack_start.
	uint32_t fp; // Its low half.
	uint32_t id, flags;
	uint32_t heads[]; // The low half of each counter's data_head. The counts of the CPU's counters follow.
};

static inline size_t ring_record_size(size_t counters, size_t core_counters)
{
	return sizeof(struct ring_record) + ((counters + 1) / 2 + core_counters) * sizeof(uint64_t);
}

// Each is right in as many low bits as the counter has.
static inline const uint64_t *ring_core_counts(const struct ring_record *record, size_t counters)
{
	return (const uint64_t *)((const uint8_t *)record + ring_record_size(counters, 0));
}

struct stub_request {
	uint32_t id;
	uint64_t zone;
	size_t counters, core_counters;
	bool uses_fp, needs_flags, needs_return, return_is_in_register;
	uint8_t branch[INSN_MAX_SIZE]; // The instruction whose way the flags are to tell.
	bool red_zone_is_dead;	       // As at a call or a return.
	int32_t return_offset;	       // From fp if that is used, and otherwise from sp.
};

// Offsets within one stub.
struct stub_layout {
	uint16_t size, spill;
	uint16_t spilled, first_trap, first_saved, all_saved, recorded;
	uint16_t stack_checked, counters_checked, traps[8];
	uint16_t reads[MAX_CORE_COUNTERS]; // Of the instructions that read the CPU's counters.
};

// How far below sp the stub parks a register.
uint16_t arch_stub_spill(struct stub_request request);
// It runs at any address, and ends by falling through. `code` has room for STUB_MAX_SIZE.
struct stub_layout arch_write_stub(struct stub_request request, uint8_t *code);
// Whether `offset` is that of one of the stub's traps.
bool arch_is_stub_trap(const struct stub_layout *layout, size_t offset);
// Restores the registers of a thread that is at `offset`; `ring` may be NULL. Returns whether it has recorded.
bool arch_leave_stub(const struct stub_layout *layout, size_t offset, const struct ring_header *ring,
		     struct word_reader memory, struct regs *regs);
// What a thread has retired in the stub when it stands at `offset`; at a trap, the trap aside.
struct extra_work arch_stub_work(struct stub_request request, size_t offset);
bool arch_can_record_branch(const struct insn *insn);
bool arch_recorded_branch_taken(const struct insn *insn, uint32_t flags);

// False if it is out of reach. `size` is JUMP_SIZE or SHORT_JUMP_SIZE.
bool arch_write_jump(uint64_t from, uint64_t to, size_t size, uint8_t *code);
// Whether it may be moved to the middle of a stub, where it falls through to what follows.
bool arch_can_fall_through(const struct insn *insn);
void arch_drop_way_on(struct relocated *relocated);

// Whether this CPU and kernel can run stubs.
bool arch_has_stubs(void);
struct perf_event_attr;
struct perf_event_mmap_page;
// Prepares an event for a stub to read.
void arch_ask_to_read(struct perf_event_attr *attr);
// The bits that are right in what a stub reads from the CPU's counter that has this page. 0 if it cannot read it.
uint64_t arch_readable_bits(const struct perf_event_mmap_page *page);
uint64_t arch_ticks(void);
// The register that leads a stub to its ring: the ring register, or else the thread pointer.
uint64_t arch_ring_pointer(const struct regs *regs);
void arch_set_ring_pointer(struct regs *regs, uint64_t ring);
// Writes two stubs around an empty function, and calls such code in this process.
void arch_write_empty_call(struct stub_request request, uint8_t *code); // Room for 3 * STUB_MAX_SIZE.
void arch_run_empty_calls(const uint8_t *code, struct ring_header *ring, size_t count);
// A handler for SIGTRAP, which makes such a call return.
void arch_abandon_empty_call(int signal, siginfo_t *info, void *context);

// Finding where control can land.

// The address that an operand names without a base register, or 0.
uint64_t arch_operand_address(const struct insn *insn);
// The word that a stub of the procedure linkage table jumps through, or 0.
uint64_t arch_plt_slot(const uint8_t *code, size_t size, uint64_t address);
enum jump_kind {
	JUMP_UNKNOWN,
	JUMP_AWAY,  // Through one fixed slot.
	JUMP_TABLE, // Of addresses, or of 32-bit distances from the table, which some operand of the function names.
};
// For the indirect jump that is the last of `count` instructions.
enum jump_kind arch_jump_kind(const struct insn *insns, size_t count);

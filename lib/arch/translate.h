// Translation: a copy of the program's code that counts its own instructions. Part of a port, which may lack it.
// The unit is a fragment: instructions that follow each other, which control enters at the first and leaves by an exit.
// Each exit has a counter, and tells how much of the fragment ran.
#pragma once

#include "arch/stub.h"

enum { MAX_FRAGMENT_INSNS = 48, MAX_FRAGMENT_EXITS = 16, FRAGMENT_MAX_SIZE = 8 << 10, FRAGMENT_ALIGNMENT = 16 };
// The translations of indirect targets are found by the low bits of their address. The table is aligned to its size.
enum { LOOKUP_ENTRIES = 1 << 16, LOOKUP_SIZE = LOOKUP_ENTRIES * sizeof(uint64_t) };
enum { TRANSITION_BITS = 12, TRANSITIONS = 1 << TRANSITION_BITS };

enum work {
	WORK_INSTRUCTIONS,
	WORK_BRANCHES,
	WORK_REP_STEPS,
	WORK_FIRST_SIMULATED, // They follow in the order of enum simulated_event.
	WORK_COUNT = WORK_FIRST_SIMULATED + 7,
};

// Where a thread counts while one set of regions is open. Its block pointer leads here. Addresses are the program's.
struct bank {
	uint64_t saved[9]; // Private to lib/arch.
	uint64_t log;
	uint64_t number, totals[WORK_COUNT];
	uint64_t counters[];
};

enum { RECORDED_REGISTERS = 2 };

// A crossing that needed no stop.
struct log_record {
	uint64_t ticks, sp, fp, return_address;
	uint32_t fragment, flags;
	uint64_t bank, totals[WORK_COUNT];		// The number and the totals of the bank that was in use.
	uint64_t result, registers[RECORDED_REGISTERS]; // For the values of calls.
};

// What a crossing led to when it was last made in the same state and frame.
struct transition {
	uint64_t key, state, bank, unused;
};

// The key is at this index, or at the one that differs in the last bit.
static inline size_t transition_index(uint64_t key)
{
	return (size_t)(key >> (64 - TRANSITION_BITS));
}

struct crossing_log {
	uint64_t next, limit; // A probe traps once `next` has reached `limit`, or if it finds no transition.
	uint64_t state, salt; // These go into the key. The salt is odd.
	uint64_t key;	      // The latest.
	uint64_t saved[3];
	struct transition transitions[TRANSITIONS];
	struct log_record records[];
};

enum fragment_probe { PROBE_NONE, PROBE_STOPS, PROBE_RECORDS };

struct fragment_shape {
	uint32_t id, first_counter;
	uint64_t dead_flags; // Bit N: nothing reads the flags after the jump of instruction N; or, at the last, after
			     // it.
	enum fragment_probe probe; // Before its first instruction.
	bool uses_fp, needs_flags, needs_return;
	int32_t return_offset; // Of the return address: from fp if that is used, and otherwise from sp.
	bool is_checked;       // It traps unless the original code is still the same.
	uint8_t register_count, registers[RECORDED_REGISTERS]; // To record, by their indexes in struct regs.
	bool keeps_totals;
	bool is_uncounted; // A return, which perforate counts at its crossing, and may add to its counter.
};

// The first `length` instructions have run.
struct fragment_path {
	uint8_t length;
	bool taken;	// The last is a branch, which was.
	bool are_steps; // Not a way out: its counter has the steps of the last.
};

struct fragment_exit {
	struct fragment_path path;
	uint16_t link;	 // For arch_link. 0 if the target is not fixed.
	uint64_t target; // In the original code.
};

// Offsets in the translation. At 0 is the gate, where an indirect jump checks that it has come to the right fragment.
struct fragment_layout {
	uint16_t size, chain, entry, body; // `chain` is the gate's link to the next fragment to try.
	uint16_t syscall, past_syscall;	   // Or 0.
	size_t exit_count;
	struct fragment_exit exits[MAX_FRAGMENT_EXITS];
};

enum fragment_trap { TRAP_NONE, TRAP_UNTRANSLATED, TRAP_UNLISTED, TRAP_CHANGED, TRAP_PROBE, TRAP_SYSCALL };

// What a thread at some offset has done.
struct fragment_place {
	struct fragment_path path;
	uint8_t counted; // How many of the path's counter, its instructions and its branches have been added.
	uint8_t steps;	 // How many of the total and the counter have still to get the steps of instruction `repeated`.
	uint8_t repeated;
	enum fragment_trap trap; // Of the instruction there.
	bool crossed;		 // It has passed the probe, and not yet the first instruction.
	bool in_syscall;
	// Private to lib/arch.
	uint64_t pc;
	uint8_t saved;
	bool pc_is_looked_up;
};

struct fragment_source {
	const struct fragment_shape *shape;
	const struct insn *insns;
	size_t count;
	uint64_t lookup; // The address of the table.
};

bool arch_can_translate(void);
bool arch_is_translatable(const struct insn *insn);
bool arch_is_repeated(const struct insn *insn);
// Whether the flags tell which way a branch goes, and which that is for flags that a probe has recorded.
bool arch_can_record_branch(const struct insn *insn);
bool arch_recorded_branch_taken(const struct insn *insn, uint32_t flags);
// Whether every record has the register with this index in struct regs.
bool arch_always_records(size_t index);
void arch_regs_from_record(const struct fragment_shape *shape, const struct log_record *record, struct regs *out);
// Errs towards yes.
bool arch_may_store(const struct insn *insn);
enum flags_use { FLAGS_UNUSED, FLAGS_REPLACED, FLAGS_MAY_BE_READ };
enum flags_use arch_flags_use(const struct insn *insn);
// Whether it reads or changes the block pointer, or a system call that is about to run does.
bool arch_uses_block_pointer(const struct insn *insn);
bool arch_syscall_uses_block_pointer(const struct regs *regs);

static inline bool insn_is_branch(const struct insn *insn)
{
	return insn->flow != FLOW_NEXT && insn->flow != FLOW_SYSCALL && insn->flow != FLOW_HALT;
}

// The code runs at any address that is aligned. A system call is a fragment of its own, and traps first if it is about
// signals, mappings, a new program or the block pointer.
struct fragment_layout arch_write_fragment(struct fragment_source source, uint8_t *code);
struct fragment_place arch_fragment_place(struct fragment_source source, size_t offset);
// The place of a thread that found no gate for an indirect jump, and so came to a trap.
struct fragment_place arch_unlisted_place(void);
// Gives the thread the registers and the pc that it would have in the original. Returns the steps that `place` lacks.
uint64_t arch_leave_fragment(const struct fragment_place *place, const struct bank *bank, struct regs *regs);

// These change code that other threads may be running. `to` is in the same mapping.
void arch_link(uint8_t *link, const uint8_t *to);
// Makes the entry of a fragment trap if `to` is NULL, go on if it is the entry itself, and otherwise jump.
void arch_redirect(uint8_t *entry, const uint8_t *to);

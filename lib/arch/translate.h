// Translation: a copy of the program's code that records the way that it takes. Part of a port, which may lack it.
// The unit is a fragment: instructions that run one after the other, which control enters at the first and leaves by an
// exit. It may go on through a jump or a taken branch, and through a call or a tail call of a PLT stub, which then ends
// it. Each exit adds a record to the thread's trace, which tells how much of the fragment ran.
#pragma once

#include "arch/stub.h"

enum { MAX_FRAGMENT_INSNS = 48, MAX_FRAGMENT_EXITS = 16, FRAGMENT_MAX_SIZE = 8 << 10, FRAGMENT_ALIGNMENT = 16 };
// The translations of indirect targets are found by the low bits of their address. The table is aligned to its size.
enum { LOOKUP_ENTRIES = 1 << 16, LOOKUP_SIZE = LOOKUP_ENTRIES * sizeof(uint64_t) };

enum work {
	WORK_INSTRUCTIONS,
	WORK_BRANCHES,
	WORK_REP_STEPS,
	WORK_FIRST_SIMULATED, // They follow in the order of enum simulated_event.
	WORK_COUNT = WORK_FIRST_SIMULATED + 7,
};

// A thread writes a trace of the paths that it takes. What follows the last record is zero.
struct record {
	uint32_t head; // The path's number above its kind. It is written last.
	uint32_t sp;   // For a call, a return or a jump: the low half, as it was before the last instruction.
};

enum record_kind {
	RECORD_PLAIN,
	RECORD_CALL,
	RECORD_RETURN,
	RECORD_JUMP,   // It is indirect, or leads to another function.
	RECORD_REPEAT, // The steps of a rep instruction follow, in 64 bits.
	RECORD_PROBE,  // It is the start of a probe_record.
};
enum { RECORD_KIND_BITS = 3 };
// The records of probes, and all of a simulation, differ in length. So that the next is found at once, a head has the
// number of words in its highest bits, or 0 if that does not fit.
enum { RECORD_LENGTH_SHIFT = 27 };
// A thread looks at its limit at least once for so many bytes of code, and so writes no more than this beyond it.
enum { UNCHECKED_CODE_BITS = 10, TRACE_SLACK = 64 << 10, LONGEST_RECORD = 8 << 10 };

enum { RECORDED_REGISTERS = 2 };

// A crossing that needed no stop. The trace has it only as far as its probe needs.
struct probe_record {
	uint32_t head, fragment;
	uint64_t ticks, sp, return_address, fp;
	uint64_t goroutine, stack_start, stack_end, c_guard;
	uint64_t flags;
	uint64_t result, registers[RECORDED_REGISTERS]; // For the values of calls.
};

enum { KNOWN_WORD_BITS = 13 };

// A word is at this index, or at the one that differs in the last bit.
static inline size_t known_word_index(uint64_t word)
{
	return (uint32_t)word * UINT32_C(0x61c88647) >> (32 - KNOWN_WORD_BITS);
}

enum request_kind { REQUEST_NONE, REQUEST_DIRECT, REQUEST_INDIRECT };

// A thread that lacks the translation of a jump's target, or room in its trace, asks perforate and waits briefly.
// It traps if it gets no answer.
struct thread_request {
	uint32_t kind;	   // The thread sets it last, and perforate clears it last.
	uint32_t is_heard; // While this is 0, the thread does not wait.
	uint64_t target;
	uint64_t trace; // Where its next record goes. The answer replaces it.
	uint64_t gate;	// The answer: that of the target's fragment.
};

// Of a thread. Its block pointer leads here. Addresses are the program's.
struct thread_block {
	struct thread_request request;
	// Private to lib/arch. perforate polls the request, which so has a cache line to itself.
	_Alignas(128) uint64_t saved[16];
	uint64_t limit, negated_limit; // Of the trace. A thread that has reached it makes a request.
	uint64_t probe_limit;	       // A probe traps if the trace has come this far beyond the limit.
	uint64_t watched_sp;	       // A probe traps if sp is this high.
	uint64_t negated_signal_mask;  // Setting the mask to what it is does not trap.
	uint64_t thread_pointer;       // For a simulation, of arch_next_thread_pointer.
	// A probe also traps for a return address or a goroutine that is not here.
	uint64_t known_words[1 << KNOWN_WORD_BITS];
};

enum fragment_probe { PROBE_NONE, PROBE_STOPS, PROBE_RECORDS };

struct fragment_shape {
	uint32_t id;
	uint32_t first_path; // The number for its probe. Those of its exits follow.
	uint64_t
		followed; // Bit N: instruction N is a branch that is likely to be taken, so the fragment goes that way.
	// In these two, bit N is for the exit at instruction N. The last one's is for its jump, and the next for the
	// way on.
	uint64_t dead_flags;	   // Nothing reads the flags there. It is needed only where exit_checks_limit.
	uint64_t leaves_function;  // It leads to another.
	enum fragment_probe probe; // Before its first instruction.
	bool uses_fp, needs_flags, needs_return, awaits_return, needs_goroutine, needs_values;
	int32_t return_offset;	 // Of the return address: from fp if that is used, and otherwise from sp.
	uint32_t simulated_line; // Its size, or 0. With one, its records are those of arch_plan_record.
	bool is_checked;	 // It traps unless the original code is still the same.
	uint8_t register_count, registers[RECORDED_REGISTERS]; // To record, by their indexes in struct regs.
};

static inline size_t probe_record_size(const struct fragment_shape *shape)
{
	return shape->needs_values	? sizeof(struct probe_record)
	       : shape->needs_flags	? offsetof(struct probe_record, result)
	       : shape->needs_goroutine ? offsetof(struct probe_record, flags)
	       : shape->uses_fp		? offsetof(struct probe_record, goroutine)
	       : shape->needs_return	? offsetof(struct probe_record, fp)
					: offsetof(struct probe_record, return_address);
}

// Every loop has an exit that does.
static inline bool exit_checks_limit(uint64_t fragment, uint64_t target)
{
	return target <= fragment || (target ^ fragment) >> UNCHECKED_CODE_BITS;
}

// The first `length` instructions have run.
struct fragment_path {
	uint8_t length;
	bool taken; // The last is a branch, which was.
};

struct fragment_exit {
	struct fragment_path path;
	uint8_t kind;	 // Of its record.
	uint16_t link;	 // For arch_link. 0 if the target is not fixed.
	uint64_t target; // In the original code.
};

// Offsets in the translation. At 0 is the gate, where an indirect jump checks that it has come to the right fragment.
struct fragment_layout {
	uint16_t size, chain, entry, body; // `chain` is the gate's link to the next fragment to try.
	uint16_t syscall, past_syscall;	   // Or 0.
	uint64_t return_address;	   // Of its call, or 0.
	size_t exit_count;
	struct fragment_exit exits[MAX_FRAGMENT_EXITS];
};

// The first two are also for a thread whose trace is full.
enum fragment_trap { TRAP_NONE, TRAP_UNTRANSLATED, TRAP_UNLISTED, TRAP_CHANGED, TRAP_PROBE, TRAP_SYSCALL };

// What a thread at some offset has done.
struct fragment_place {
	struct fragment_path path;
	bool is_recorded;	 // The trace has that path.
	bool is_repeating;	 // It has begun a rep instruction, whose steps the trace does not have.
	enum fragment_trap trap; // Of the instruction there.
	bool crossed;		 // It has passed the probe, and not yet the first instruction.
	bool in_syscall;
	bool reads_argument; // Of a system call. A fault there is not the program's.
	// Private to lib/arch.
	uint64_t pc;
	uint16_t saved;
	bool pc_is_looked_up;
};

struct fragment_source {
	const struct fragment_shape *shape;
	const struct insn *insns;
	size_t count;
	uint64_t lookup;  // The address of the table, which the code for requests follows.
	uint64_t address; // Of the translation.
};

bool arch_can_translate(void);
bool arch_is_translatable(const struct insn *insn);
bool arch_is_repeated(const struct insn *insn);
// Whether the flags tell which way a branch goes, and which that is for flags that a probe has recorded.
bool arch_can_record_branch(const struct insn *insn);
bool arch_recorded_branch_taken(const struct insn *insn, uint32_t flags);
// Whether every record has the register with this index in struct regs.
bool arch_always_records(size_t index);
void arch_regs_from_record(const struct fragment_shape *shape, const struct probe_record *record, struct regs *out);
uint64_t arch_goroutine_register(const struct regs *regs); // The one that a probe records.
// Whether it may read or change the register in which translated code keeps the end of its trace. Errs towards yes.
bool arch_names_trace_pointer(const struct insn *insn);
// Errs towards yes.
bool arch_may_store(const struct insn *insn);
enum flags_use { FLAGS_UNUSED, FLAGS_REPLACED, FLAGS_MAY_BE_READ };
enum flags_use arch_flags_use(const struct insn *insn);
// Whether it reads or changes the block pointer, or a system call that is about to run does.
bool arch_uses_block_pointer(const struct insn *insn);
bool arch_syscall_uses_block_pointer(const struct regs *regs);
// What thread-local accesses add from now on, which the system call that it is at may be about to change.
uint64_t arch_next_thread_pointer(const struct regs *regs, bool is_at_syscall);

static inline bool insn_is_branch(const struct insn *insn)
{
	return insn->flow != FLOW_NEXT && insn->flow != FLOW_SYSCALL && insn->flow != FLOW_HALT;
}

// Where a fragment goes on after an instruction that is not its last.
static inline uint64_t insn_successor(const struct insn *insn, bool is_followed)
{
	return is_followed || insn->flow == FLOW_JUMP || insn->flow == FLOW_CALL ? insn->target
										 : insn->address + insn->size;
}

// The code's address is aligned. A system call is a fragment of its own, and traps first if it is about
// signals, mappings, a new program or the block pointer. A rep instruction is a fragment of its own too.
struct fragment_layout arch_write_fragment(struct fragment_source source, uint8_t *code);
struct fragment_place arch_fragment_place(struct fragment_source source, size_t offset);
// The code that makes requests, which all fragments share. An indirect jump that finds no gate comes to its start.
enum { REQUEST_CODE_SIZE = 512 };
void arch_write_requests(uint8_t *code);
struct fragment_place arch_request_place(size_t offset);
// Gives the thread the registers and the pc that it would have in the original. Returns its steps, if it is repeating.
// `block` is not read in a system call.
uint64_t arch_leave_fragment(const struct fragment_place *place, const struct thread_block *block, struct regs *regs);
// Where its next record goes, unless it has just made one. For registers that have not been changed yet.
uint64_t arch_trace_pointer(const struct fragment_place *place, const struct thread_block *block,
			    const struct regs *regs);
// The reverse of leaving, for the entry of a fragment, its body or its system call. `trace` is where its next record
// goes.
void arch_enter_fragment(bool is_at_syscall, uint64_t trace, struct thread_block *block, struct regs *regs);

// These change code that other threads may be running. `to` is in the same mapping.
void arch_link(uint8_t *link, const uint8_t *to);
// Makes the entry of a fragment trap if `to` is NULL, go on if it is the entry itself, and otherwise jump.
void arch_redirect(uint8_t *entry, const uint8_t *to);

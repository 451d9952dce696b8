// All that perforate knows about a CPU, implemented in lib/arch/<name>/. Register names and opcodes appear only there.
// A port implements every declaration below.
#pragma once

#include "base/error.h"
#include "machine.h"

#include <stdint.h>
#include <sys/types.h>

struct arch_facts {
	const char *name;
	uint16_t elf_machine;
	uint32_t relocation_relative, relocation_irelative;
	uint8_t dwarf_sp, dwarf_fp, dwarf_return_address;
	uint8_t entry_frame_offset; // The canonical frame address less sp, at a function's first instruction and its
				    // return.
	uint16_t red_zone;	    // Bytes below sp that a function may use.
	uint64_t near_range;	    // How far from its origin a relocated instruction may lie.
	uint8_t trap[4], trap_size;
	int16_t user_pc_offset; // For PTRACE_POKEUSER, which is quicker than setting all registers; -1 without it.
	int trap_code;		// The si_code of its SIGTRAP.
	uint8_t syscall[4], syscall_size;
	bool has_link_register;	       // A call leaves its return address in a register, and not on the stack.
	bool forgets_syscall;	       // The kernel does by a signal's stop, so arch_complete_regs has to infer it.
	bool has_block_register;       // Programs leave a register alone, which can lead a stub to its thread's block.
	uint16_t instructions_event;   // The raw code for instructions retired.
	const char *user_read_setting; // The command that lets programs read the counters.
	const char *clock_source;      // The kernel's name for what arch_ticks reads.
};
extern const struct arch_facts arch;

// Instructions. These work on buffers, and touch no process.

enum { INSN_MAX_SIZE = 15 };

enum insn_flow {
	FLOW_NEXT,
	FLOW_JUMP,
	FLOW_BRANCH, // Conditional.
	FLOW_INDIRECT_JUMP,
	FLOW_CALL,
	FLOW_INDIRECT_CALL,
	FLOW_RETURN,
	FLOW_SYSCALL,
	FLOW_HALT, // Never completes.
};

struct insn {
	uint64_t address;
	uint64_t target; // Of a direct jump, branch or call.
	enum insn_flow flow;
	uint8_t size;
	bool padding; // Of a kind that assemblers fill gaps with.
	uint8_t bytes[INSN_MAX_SIZE];
	uint8_t opcode_at, operand_at, relative_at; // Private to lib/arch.
};

// False if the bytes are no instruction, or are cut short.
bool arch_decode(const uint8_t *code, size_t size, uint64_t address, struct insn *out);
// Whether an indirect branch must find this very instruction at its target.
bool arch_is_landing_pad(const struct insn *insn);
// By how many bytes a probe must move from the instruction at `code`, which has so much code before and from it:
// forward past a landing pad, or back to the start of a sequence that nothing may interrupt.
int arch_site_shift(const uint8_t *code, size_t before, size_t after);
// Assembly text for people. The caller frees it.
char *arch_describe(const struct insn *insn);

// What a thread that is stopped at `offset` in relocated code corresponds to in the original.
struct resume_point {
	uint64_t pc;
	uint8_t offset;
	uint8_t pushed; // Bytes of stack to give back.
	uint8_t parked; // If not 0, the register in which the link register's value is waiting.
	bool pending;	// The original instruction has still to run.
};

struct relocated {
	uint8_t code[RELOCATED_MAX_SIZE];
	uint8_t size, point_count;
	struct resume_point points[3];
};

// Code that behaves at `to` as `insn` did in place, and then goes on where `insn` would have.
MUST_CHECK struct error *arch_relocate(const struct insn *insn, uint64_t to, struct relocated *out);
// The same, but a branch retires the same whichever way it goes: that of not being taken.
MUST_CHECK struct error *arch_relocate_evenly(const struct insn *insn, uint64_t to, struct relocated *out);
// How many more instructions and branches relocated code retires than the original. `taken` is for a branch.
struct extra_work {
	int instructions, branches;
};
static inline struct extra_work extra_work_plus(struct extra_work a, int sign, struct extra_work b)
{
	return (struct extra_work){ a.instructions + sign * b.instructions, a.branches + sign * b.branches };
}
struct extra_work arch_extra_work(const struct insn *insn, bool taken);
// One jump and then a trap: what the way from one probe to the next costs.
void arch_empty_crossing(struct relocated *out);

// Appends to the array *found the system call instructions that may change the signal mask or a signal's action; and
// `with_protection`, those that may change what can be done with memory.
void arch_find_syscalls(const uint8_t *code, size_t size, uint64_t address, bool with_protection, uint64_t **found);

// Runs a loop of `count` instructions, which is even and not 0.
void arch_run_instructions(uint64_t count);
// Its name as the CPU gives it, "none", or NULL if the CPU does not tell. The caller frees it.
char *arch_hypervisor(void);

// Registers, in the layout of the kernel's NT_PRSTATUS.

struct regs {
	uint64_t words[38];
};
extern const size_t arch_regs_size;
// Adds, after those, what the kernel keeps elsewhere for a stopped thread.
// `sleep` is NULL, or /proc/TID/syscall as it was just before the thread was interrupted.
void arch_complete_regs(pid_t tid, const char *sleep, struct regs *regs);

uint64_t arch_pc(const struct regs *regs);
uint64_t arch_sp(const struct regs *regs);
void arch_set_pc(struct regs *regs, uint64_t pc);
void arch_set_sp(struct regs *regs, uint64_t sp);
void arch_resume_at(struct regs *regs, struct resume_point point);
void arch_set_result(struct regs *regs, uint64_t result);
uint64_t arch_dwarf_register(const struct regs *regs, unsigned number);
uint64_t arch_trap_address(const struct regs *regs); // The breakpoint that caused this stop.
bool arch_branch_taken(const struct insn *insn, const struct regs *regs);
uint64_t arch_argument(const struct regs *regs, unsigned index); // At a function's first instruction.
uint64_t arch_result(const struct regs *regs);			 // Of a function or a system call.

// Reads a word of the stopped thread's memory.
struct word_reader {
	bool (*read)(void *context, uint64_t address, uint64_t *out);
	void *context;
};

// A saved return address without its signature.
uint64_t arch_code_address(uint64_t pointer);
// At a function's first instruction.
bool arch_return_address(const struct regs *regs, struct word_reader memory, uint64_t *out);
// Where glibc before 2.44 keeps the pointer guard in the thread's control block, or 0.
uint64_t arch_pointer_guard_address(const struct regs *regs);
// In Go code: the places where the runtime may keep the current goroutine, best first.
uint64_t arch_goroutine(const struct regs *regs, struct word_reader memory, unsigned attempt);

// In perforate itself: takes the line out of every data cache, and waits until it is gone.
void arch_evict(const volatile void *address);

// System calls.

uint64_t arch_syscall_about_to_run(const struct regs *regs); // Its number, at the instruction.
long arch_syscall_in_progress(const struct regs *regs);	     // Its number at a stop inside it, otherwise -1.
uint64_t arch_syscall_argument(const struct regs *regs, unsigned index);
void arch_prepare_syscall(struct regs *regs, uint64_t instruction, long number, const uint64_t arguments[6]);

// Makes a system call that has just failed with EINTR start again, unless a handler runs first. False if none has.
bool arch_restart_interrupted_syscall(struct regs *regs);
// Whether the system call in progress was interrupted, and may start again from its instruction.
bool arch_syscall_may_restart(const struct regs *regs);
// The clone flags that a fork or vfork system call stands for. False for any other call.
bool arch_fork_flags(long number, uint64_t *flags);

// At the first instruction of a signal handler: the address of its ucontext_t.
uint64_t arch_signal_context(const struct regs *regs);

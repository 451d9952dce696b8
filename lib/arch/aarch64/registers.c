#include "arch/aarch64/encoding.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <ucontext.h>

const struct arch_facts arch = {
	.name = "aarch64",
	.elf_machine = EM_AARCH64,
	.relocation_relative = R_AARCH64_RELATIVE,
	.relocation_irelative = R_AARCH64_IRELATIVE,
	.dwarf_sp = SP,
	.dwarf_fp = 29,
	.dwarf_return_address = LINK,
	.has_link_register = true,
	.forgets_syscall = true,
	.near_range = 120 << 20, // What `b` spans, less the reach of the branches that are moved.
	.trap = { 0x00, 0x00, 0x20, 0xd4 },
	.trap_size = WORD,
	.user_pc_offset = -1,
	.trap_code = TRAP_BRKPT,
	.syscall = { 0x01, 0x00, 0x00, 0xd4 },
	.syscall_size = WORD,
	.instructions_event = 0x08,
	.user_read_setting = "sudo sysctl kernel.perf_user_access=1",
	.clock_source = "arch_sys_counter",
};

const size_t arch_regs_size = sizeof(struct user_regs_struct);

uint64_t arch_pc(const struct regs *regs)
{
	return regs->words[PC];
}

uint64_t arch_sp(const struct regs *regs)
{
	return regs->words[SP];
}

void arch_set_pc(struct regs *regs, uint64_t pc)
{
	regs->words[PC] = pc;
}

void arch_set_sp(struct regs *regs, uint64_t sp)
{
	regs->words[SP] = sp;
}

void arch_set_result(struct regs *regs, uint64_t result)
{
	regs->words[0] = result;
}

uint64_t arch_dwarf_register(const struct regs *regs, unsigned number)
{
	return regs->words[LESSER(number, (unsigned)PC)];
}

uint64_t arch_trap_address(const struct regs *regs)
{
	return regs->words[PC];
}

static bool condition_holds(unsigned condition, uint32_t flags)
{
	bool negative = field(flags, 31, 1), zero = field(flags, 30, 1), carry = field(flags, 29, 1),
	     overflow = field(flags, 28, 1);
	const bool holds[] = {
		zero, carry, negative, overflow, carry && !zero, negative == overflow, negative == overflow && !zero
	};
	return condition / 2 >= COUNT_OF(holds) || holds[condition / 2] != (condition & 1);
}

bool arch_branch_taken(const struct insn *insn, const struct regs *regs)
{
	uint32_t word = word_at(insn->bytes);
	uint64_t value = field(word, 0, 5) == ZERO ? 0 : regs->words[field(word, 0, 5)];
	if (insn->flow != FLOW_BRANCH)
		return insn->flow == FLOW_JUMP;
	if (is_flag_branch(word))
		return condition_holds(field(word, 0, 4), (uint32_t)regs->words[PSTATE]);
	bool is_set = is_bit_branch(word) ? value >> tested_bit(word) & 1 : word >> 31 ? value : (uint32_t)value;
	return is_set == field(word, 24, 1);
}

uint64_t arch_argument(const struct regs *regs, unsigned index)
{
	return regs->words[index];
}

uint64_t arch_result(const struct regs *regs)
{
	return regs->words[0];
}

// xpaclri, which does nothing without pointer authentication.
uint64_t arch_code_address(uint64_t pointer)
{
	register uint64_t link __asm__("x30") = pointer;
	__asm__("hint #7" : "+r"(link));
	return link;
}

bool arch_return_address(const struct regs *regs, struct word_reader memory, uint64_t *out)
{
	(void)memory;
	*out = arch_code_address(regs->words[LINK]);
	return true;
}

uint64_t arch_pointer_guard_address(const struct regs *regs)
{
	(void)regs;
	return 0;
}

uint64_t arch_goroutine(const struct regs *regs, struct word_reader memory, unsigned attempt)
{
	(void)memory;
	return attempt ? 0 : regs->words[28];
}

uint64_t arch_syscall_about_to_run(const struct regs *regs)
{
	return regs->words[8];
}

long arch_syscall_in_progress(const struct regs *regs)
{
	return (long)regs->words[SYSCALL_NUMBER];
}

uint64_t arch_syscall_argument(const struct regs *regs, unsigned index)
{
	return regs->words[!index && arch_syscall_in_progress(regs) >= 0 ? FIRST_ARGUMENT : index];
}

// Sends the thread to `pc`, in no system call.
static void divert(struct regs *regs, uint64_t pc)
{
	regs->words[PC] = pc;
	regs->words[SYSCALL_NUMBER] = UINT64_MAX;
}

void arch_prepare_syscall(struct regs *regs, uint64_t instruction, long number, const uint64_t arguments[6])
{
	enum { BRANCH_TYPE = 3 << 10 }; // After an indirect branch, it would ask for a landing pad.
	divert(regs, instruction);
	regs->words[PSTATE] &= ~(uint64_t)BRANCH_TYPE;
	regs->words[8] = (uint64_t)number;
	memcpy(regs->words, arguments, 6 * sizeof *arguments);
}

bool arch_restart_interrupted_syscall(struct regs *regs)
{
	long number = arch_syscall_in_progress(regs);
	// An interrupted close has released its descriptor, and an interrupted connect goes on by itself.
	if (number < 0 || number == SYS_close || number == SYS_connect || (int64_t)regs->words[0] != -EINTR)
		return false;
	regs->words[0] = regs->words[FIRST_ARGUMENT];
	divert(regs, regs->words[PC] - WORD);
	return true;
}

bool arch_syscall_may_restart(const struct regs *regs)
{
	(void)regs;
	return false;
}

bool arch_fork_flags(long number, uint64_t *flags)
{
	(void)number;
	*flags = 0;
	return false;
}

uint64_t arch_signal_context(const struct regs *regs)
{
	return regs->words[SP] + sizeof(siginfo_t);
}

void arch_run_instructions(uint64_t count)
{
	uint64_t turns = count / 2;
	__asm__ volatile("1: subs %0, %0, #1\n\tb.ne 1b" : "+r"(turns) : : "cc");
}

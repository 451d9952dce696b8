#include "arch/arch.h"

#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/reg.h>
#include <sys/syscall.h>
#include <sys/user.h>

const struct arch_facts arch = {
	.name = "x86-64",
	.elf_machine = EM_X86_64,
	.relocation_relative = R_X86_64_RELATIVE,
	.relocation_irelative = R_X86_64_IRELATIVE,
	.dwarf_sp = 7,
	.dwarf_fp = 6,
	.dwarf_return_address = 16,
	.entry_frame_offset = 8,
	.red_zone = 128,
	.near_range = 1 << 30, // Half of what rel32 spans: the rest is for the data that the instruction refers to.
	.trap = { 0xcc },
	.trap_size = 1,
	.user_pc_offset = RIP * 8,
	.trap_code = SI_KERNEL,
	.syscall = { 0x0f, 0x05 },
	.syscall_size = 2,
	.has_block_register = true,
	.instructions_event = 0xc0,
	.user_read_setting = "echo 1 | sudo tee /sys/devices/cpu*/rdpmc",
	.clock_source = "tsc",
};

const size_t arch_regs_size = sizeof(struct user_regs_struct);

// The kernel's own results, which only a tracer sees.
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

static const uint8_t syscall_arguments[] = { RDI, RSI, RDX, R10, R8, R9 };

void arch_complete_regs(pid_t tid, const char *sleep, struct regs *regs)
{
	(void)tid;
	(void)sleep;
	(void)regs;
}

uint64_t arch_pc(const struct regs *regs)
{
	return regs->words[RIP];
}

uint64_t arch_sp(const struct regs *regs)
{
	return regs->words[RSP];
}

void arch_set_pc(struct regs *regs, uint64_t pc)
{
	regs->words[RIP] = pc;
}

void arch_set_sp(struct regs *regs, uint64_t sp)
{
	regs->words[RSP] = sp;
}

void arch_set_result(struct regs *regs, uint64_t result)
{
	regs->words[RAX] = result;
}

uint64_t arch_dwarf_register(const struct regs *regs, unsigned number)
{
	static const uint8_t order[] = { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15 };
	return regs->words[number < COUNT_OF(order) ? order[number] : RIP];
}

uint64_t arch_trap_address(const struct regs *regs)
{
	return regs->words[RIP] - 1;
}

static bool condition_holds(unsigned condition, uint64_t flags)
{
	bool carry = flags & 1, parity = flags & 4, zero = flags & 0x40, sign = flags & 0x80, overflow = flags & 0x800;
	bool less = sign != overflow;
	const bool holds[] = { overflow, carry, zero, carry || zero, sign, parity, less, less || zero };
	return holds[condition >> 1] != (condition & 1);
}

bool arch_branch_taken(const struct insn *insn, const struct regs *regs)
{
	const uint8_t *opcode = insn->bytes + insn->opcode_at;
	uint64_t count = regs->words[RCX], flags = regs->words[EFLAGS];
	if (insn->flow != FLOW_BRANCH)
		return insn->flow == FLOW_JUMP;
	if (insn->opcode_at && insn->bytes[0] == 0x67)
		count = (uint32_t)count;
	switch (*opcode) {
	case 0xc7: // xbegin
		return false;
	case 0xe0: // loopne
	case 0xe1: // loope
		return count != 1 && condition_holds(*opcode == 0xe1 ? 4 : 5, flags);
	case 0xe2: // loop
		return count != 1;
	case 0xe3: // jrcxz
		return count == 0;
	default:
		return condition_holds(opcode[*opcode == 0x0f] & 15U, flags);
	}
}

uint64_t arch_argument(const struct regs *regs, unsigned index)
{
	return regs->words[index == 3 ? RCX : syscall_arguments[index]];
}

uint64_t arch_result(const struct regs *regs)
{
	return regs->words[RAX];
}

uint64_t arch_code_address(uint64_t pointer)
{
	return pointer;
}

bool arch_return_address(const struct regs *regs, struct word_reader memory, uint64_t *out)
{
	return memory.read(memory.context, regs->words[RSP], out);
}

uint64_t arch_pointer_guard_address(const struct regs *regs)
{
	return regs->words[FS_BASE] + 0x30;
}

uint64_t arch_goroutine(const struct regs *regs, struct word_reader memory, unsigned attempt)
{
	uint64_t from_tls = 0; // Assembly, and all code before Go 1.17, keeps it only there.
	if (attempt == 1)
		memory.read(memory.context, regs->words[FS_BASE] - 8, &from_tls);
	return attempt ? from_tls : regs->words[R14];
}

uint64_t arch_syscall_about_to_run(const struct regs *regs)
{
	return regs->words[RAX];
}

long arch_syscall_in_progress(const struct regs *regs)
{
	return (long)regs->words[ORIG_RAX];
}

uint64_t arch_syscall_argument(const struct regs *regs, unsigned index)
{
	return regs->words[syscall_arguments[index]];
}

// Sends the thread to `pc`, in no system call.
static void divert(struct regs *regs, uint64_t pc)
{
	regs->words[RIP] = pc;
	regs->words[ORIG_RAX] = UINT64_MAX;
}

void arch_prepare_syscall(struct regs *regs, uint64_t instruction, long number, const uint64_t arguments[6])
{
	divert(regs, instruction);
	regs->words[RAX] = (uint64_t)number;
	for (size_t i = 0; i < COUNT_OF(syscall_arguments); i++)
		regs->words[syscall_arguments[i]] = arguments[i];
}

bool arch_restart_interrupted_syscall(struct regs *regs)
{
	long number = arch_syscall_in_progress(regs);
	// An interrupted close has released its descriptor, and an interrupted connect goes on by itself.
	if (number < 0 || number == SYS_close || number == SYS_connect || (int64_t)regs->words[RAX] != -EINTR)
		return false;
	regs->words[RAX] = (uint64_t)-ERESTARTNOHAND;
	return true;
}

bool arch_syscall_may_restart(const struct regs *regs)
{
	uint64_t errnum = -regs->words[RAX];
	return arch_syscall_in_progress(regs) >= 0 && errnum >= ERESTARTSYS && errnum <= ERESTART_RESTARTBLOCK;
}

bool arch_fork_flags(long number, uint64_t *flags)
{
	*flags = number == SYS_vfork ? CLONE_VM | CLONE_VFORK | SIGCHLD : SIGCHLD;
	return number == SYS_fork || number == SYS_vfork;
}

uint64_t arch_signal_context(const struct regs *regs)
{
	return regs->words[RDX];
}

// This port has no translator, and --count uses the CPU's counter. As no instruction is translatable, no fragment is
// ever written, and the functions that would work on one cannot be reached.
#include "arch/translate.h"
#include "arch/accesses.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

bool arch_can_translate(void)
{
	return false;
}

bool arch_is_translatable(const struct insn *insn)
{
	return false;
}

bool arch_is_repeated(const struct insn *insn)
{
	abort();
}

bool arch_may_store(const struct insn *insn)
{
	abort();
}

enum flags_use arch_flags_use(const struct insn *insn)
{
	abort();
}

bool arch_uses_block_pointer(const struct insn *insn)
{
	abort();
}

bool arch_syscall_uses_block_pointer(const struct regs *regs)
{
	abort();
}

bool arch_can_record_branch(const struct insn *insn)
{
	return false;
}

bool arch_always_records(size_t index)
{
	return false;
}

void arch_regs_from_record(const struct fragment_shape *shape, const struct probe_record *record, struct regs *out)
{
	abort();
}

uint64_t arch_goroutine_register(const struct regs *regs)
{
	abort();
}

bool arch_names_trace_pointer(const struct insn *insn)
{
	abort();
}

bool arch_recorded_branch_taken(const struct insn *insn, uint32_t flags)
{
	abort();
}

struct fragment_layout arch_write_fragment(struct fragment_source source, uint8_t *code)
{
	abort();
}

struct fragment_place arch_fragment_place(struct fragment_source source, size_t offset)
{
	abort();
}

void arch_write_requests(uint8_t *code)
{
	abort();
}

struct fragment_place arch_request_place(size_t offset)
{
	abort();
}

uint64_t arch_leave_fragment(const struct fragment_place *place, const struct thread_block *block, struct regs *regs)
{
	abort();
}

uint64_t arch_trace_pointer(const struct fragment_place *place, const struct thread_block *block,
			    const struct regs *regs)
{
	abort();
}

void arch_enter_fragment(bool is_at_syscall, uint64_t trace, struct thread_block *block, struct regs *regs)
{
	abort();
}

void arch_link(uint8_t *link, const uint8_t *to)
{
	abort();
}

void arch_redirect(uint8_t *entry, const uint8_t *to)
{
	abort();
}

uint64_t arch_next_thread_pointer(const struct regs *regs, bool is_at_syscall)
{
	abort();
}

size_t arch_accesses(const struct insn *insn, struct access out[MAX_ACCESSES])
{
	abort();
}

enum slowness arch_slowness(const struct insn *insn)
{
	abort();
}

struct register_effect arch_register_effect(const struct insn *insn)
{
	abort();
}

void arch_plan_record(const struct insn *insn, struct record_plan *plan)
{
	abort();
}

bool arch_recorded_backwards(const uint64_t *record)
{
	abort();
}

// NOLINTEND(misc-unused-parameters)

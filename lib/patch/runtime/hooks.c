#include "patch/runtime/hooks.h"

#include "patch/runtime/memory.h"
#include "patch/runtime/position.h"
#include "tracee/hook.h"
#include "tracee/probe_signals.h"

#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

bool watch_address(struct runtime_block *block, uint64_t address, bool red_zone_is_dead)
{
	if (address <= KEY_DELETED)
		return false;
	if (!address_table_find(&block->space->watches, address))
		ask_perforate(block, REQUEST_WATCH, address, red_zone_is_dead);
	const struct address_entry *watch = address_table_find(&block->space->watches, address);
	return watch && watch->value;
}

enum arrival hooks_arrive(struct runtime_block *block, uint64_t address)
{
	if (block->cleanup == address) {
		block->cleanup = block->landing = 0;
		return ARRIVAL_EXITING;
	}
	if (block->landing != address)
		return ARRIVAL_PLAIN;
	block->landing = 0;
	return block->arrival;
}

static bool may_have_open(const struct runtime_block *block)
{
	const struct account_thread *account = &block->account;
	return account->serial == block->serial &&
	       (account->own->top != account->own->base || account->rival_crossing || account->family->stacks);
}

static void expect_landing(struct runtime_block *block, uint64_t address, enum arrival arrival, bool red_zone_is_dead)
{
	if (!may_have_open(block))
		return;
	block->landing = watch_address(block, address, red_zone_is_dead) ? address : 0;
	block->arrival = block->is_exiting ? ARRIVAL_EXITING : arrival;
}

// 0 if nothing is open.
static uint64_t jump_target(struct runtime_block *block, unsigned argument)
{
	if (!may_have_open(block))
		return 0;
	uint64_t saved = *(const uint64_t *)(arch_argument(&block->frame.regs, argument) + JMP_BUF_PC_OFFSET);
	if (!address_table_find(&block->space->watches, pointer_demangle(block->space->pointer_guard, saved)))
		ask_perforate(block, REQUEST_LONGJMP, saved, 0);
	return pointer_demangle(block->space->pointer_guard, saved);
}

// glibc ends a thread by unwinding to the jmp_buf of its next cleanup, through a longjmp that has no symbol. Other
// callers pass anything there, so the buffer is read only if it is on the thread's stack.
static void note_forced_unwind(struct runtime_block *block)
{
	uint64_t buffer = arch_argument(&block->frame.regs, 2);
	bool is_on_stack = buffer > block->own_stack.span.start &&
			   buffer + sizeof(sigset_t) < block->own_stack.span.end &&
			   (buffer > arch_frame_sp(&block->frame) ||
			    !span_holds(block->own_stack.span, arch_frame_sp(&block->frame)));
	block->is_exiting = true;
	uint64_t target = is_on_stack ? jump_target(block, 2) : 0;
	block->cleanup = watch_address(block, target, true) ? target : 0;
}

static void note_makecontext(struct runtime_block *block, const ucontext_t *context)
{
	struct span span = { (uintptr_t)context->uc_stack.ss_sp,
			     (uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size };
	if (!position_is_announced(block->space, span))
		ask_perforate(block, REQUEST_COROUTINE, span.start, span.end);
}

static void note_syscall(struct runtime_block *block)
{
	const struct regs *regs = &block->frame.regs;
	uint64_t number = arch_syscall_about_to_run(regs), argument = arch_syscall_argument(regs, 1);
	int first = (int)arch_syscall_argument(regs, 0);
	if (!argument || arch_syscall_argument(regs, 3) != sizeof block->signal_mask)
		return;
	if (number == SYS_rt_sigaction && probe_signal_index(first) < PROBE_SIGNALS)
		ask_perforate(block, REQUEST_ACTION, (uint64_t)first, argument);
	if (number == SYS_rt_sigprocmask)
		block->signal_mask = mask_after_change(block->signal_mask, first, *(const uint64_t *)argument);
}

void hooks_follow(struct runtime_block *block, unsigned hooks)
{
	const struct regs *regs = &block->frame.regs;
	const ucontext_t *context = (const ucontext_t *)arch_argument(regs, 0);
	if (hooks & HOOK_FORCED_UNWIND)
		note_forced_unwind(block);
	if (hooks & HOOK_SET_LANDING)
		expect_landing(block, arch_argument(regs, 1), ARRIVAL_EXCEPTION, true);
	if (hooks & HOOK_LONGJMP)
		expect_landing(block, jump_target(block, 0), ARRIVAL_LONGJMP, true);
	if (hooks & HOOK_SETCONTEXT)
		expect_landing(block, *(const uint64_t *)((const char *)context + CONTEXT_PC_OFFSET), ARRIVAL_LONGJMP,
			       false);
	if (hooks & HOOK_MAKECONTEXT)
		note_makecontext(block, context);
	if (hooks & HOOK_MMAP && maps_code_of_file(arch_argument(regs, 2), arch_argument(regs, 3)))
		ask_perforate(block, REQUEST_MMAP, arch_frame_return_address(&block->frame), arch_argument(regs, 1));
	// Last, as a request after it would be repaired to a mask that the thread does not have yet.
	if (hooks & HOOK_SYSCALL)
		note_syscall(block);
}

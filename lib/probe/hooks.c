#include "probe/hooks.h"

#include "probe/ifuncs.h"
#include "probe/loading.h"
#include "probe/release.h"
#include "probe/signals.h"
#include "tracee/breakpoints.h"
#include "tracee/engine.h"
#include "tracee/hit.h"
#include "tracee/jump_buffers.h"
#include "tracee/stacks.h"

#include <ucontext.h>
#include <unistd.h>

static void expect_landing(struct thread *thread, uint64_t address, enum arrival arrival)
{
	if (!account_has_open(thread->account) && !arrlen(thread->space->resumptions))
		return;
	breakpoint_arrived(thread, thread->landing);
	thread->landing = breakpoint_expect(thread, address) ? address : 0;
	thread->arrival = thread->is_exiting ? ARRIVAL_EXITING : arrival;
}

static void note_longjmp(struct thread *thread)
{
	uint64_t buffer = arch_argument(task_regs(thread->task), 0);
	expect_landing(thread, jump_buffer_target(thread, buffer), ARRIVAL_LONGJMP);
}

// glibc ends a thread by unwinding to the jmp_buf of its next cleanup, through a longjmp that has no symbol.
static void note_forced_unwind(struct thread *thread)
{
	thread->is_exiting = true;
	breakpoint_arrived(thread, thread->cleanup);
	uint64_t buffer = arch_argument(task_regs(thread->task), 2);
	uint64_t target = account_has_open(thread->account) ? jump_buffer_target(thread, buffer) : 0;
	thread->cleanup = target && breakpoint_expect(thread, target) ? target : 0;
}

static void note_setcontext(struct thread *thread)
{
	uint64_t pc;
	if (task_read(thread->task, arch_argument(task_regs(thread->task), 0) + CONTEXT_PC_OFFSET, &pc, sizeof pc))
		expect_landing(thread, pc, ARRIVAL_LONGJMP);
}

static void note_makecontext(struct thread *thread)
{
	stack_t stack;
	if (task_read(thread->task, arch_argument(task_regs(thread->task), 0) + offsetof(ucontext_t, uc_stack), &stack,
		      sizeof stack))
		stack_announce(thread->space,
			       (struct span){ (uintptr_t)stack.ss_sp, (uintptr_t)stack.ss_sp + stack.ss_size });
}

// A crossing on a stack of no one's tells the account that the current one is suspended.
static void note_swapcontext(struct thread *thread)
{
	if (account_has_open(thread->account))
		thread_cross(thread, &(struct hit){ .position.stack = NO_STACK });
}

static void note_mmap(struct thread *thread)
{
	const struct regs *regs = task_regs(thread->task);
	uint64_t address;
	if (maps_code_of_file(arch_argument(regs, 2), arch_argument(regs, 3)) &&
	    arch_return_address(regs, task_memory(thread->task), &address))
		breakpoint_expect_mmap(thread, address, arch_argument(regs, 1));
}

void hooks_check_mmap_return(struct thread *thread, uint64_t address)
{
	if (thread->mmap_return != address)
		return;
	thread->mmap_return = 0;
	breakpoint_arrived(thread, address);
	uint64_t start = arch_result(task_regs(thread->task)), page = (uint64_t)getpagesize();
	if (start != (uintptr_t)MAP_FAILED && !thread->space->releasing)
		space_code_mapped(thread, (struct span){ start, (start + thread->mmap_size + page - 1) & -page });
}

void hooks_run(struct thread *thread, uint64_t address, unsigned hooks)
{
	if (hooks & HOOK_SYSCALL) {
		signals_note_syscall(thread);
		ENGINE_TELL(thread->space->tracee, before_syscall, thread);
	}
	if (hooks & HOOK_FORCED_UNWIND)
		note_forced_unwind(thread);
	if (hooks & HOOK_SET_LANDING)
		expect_landing(thread, arch_argument(task_regs(thread->task), 1), ARRIVAL_EXCEPTION);
	if (hooks & HOOK_LONGJMP)
		note_longjmp(thread);
	if (hooks & HOOK_SETCONTEXT)
		note_setcontext(thread);
	if (hooks & HOOK_MAKECONTEXT)
		note_makecontext(thread);
	if (hooks & HOOK_SWAPCONTEXT)
		note_swapcontext(thread);
	if (hooks & HOOK_MMAP)
		note_mmap(thread);
	if (hooks & HOOK_RESOLVER)
		ifuncs_resolver_called(thread, address);
	if (hooks & HOOK_LOADER && task_memory_is_forbidden(thread->task))
		space_abandon(thread->space, thread,
			      "an undumpable process was measured only until it loaded or unloaded a library; run "
			      "perforate as root");
	else if (hooks & HOOK_LOADER)
		space_loader_called(thread);
	// LeakSanitizer traces the process itself, and there can be only one tracer.
	if (hooks & HOOK_LEAK_CHECK)
		space_release(thread->space, thread);
}

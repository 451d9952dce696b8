#include "count/stopped_calls.h"

#include "count/source.h"
#include "tracee/stacks.h"

// Where the return address of the function that the thread is in lies, as far as is known.
static uint64_t return_slot(struct thread *thread)
{
	const struct regs *regs = task_regs(thread->task);
	uint64_t frame = stack_frame(thread->task, regs, stack_rule_at(thread->space, arch_pc(regs)));
	return frame > arch_sp(regs) ? frame - sizeof(uint64_t) : arch_sp(regs);
}

void stopped_calls_follow_regions(struct thread *thread, const struct code_piece *piece)
{
	struct replay_state *replay = &translation_of(thread)->replay;
	replay_set_regions(replay, thread_open_regions(thread));
	if (!replay->calls.top)
		call_stacks_begin(&replay->calls, piece->function, return_slot(thread),
				  piece->is_entry || !thread->space->tracee->whole_run);
}

void stopped_calls_follow_handler(struct thread *thread, uint32_t arrival)
{
	struct translation *translation = translation_of(thread);
	struct call_stacks *calls = &translation->replay.calls;
	uint64_t sp = arch_sp(task_regs(thread->task));
	if (translation->sigreturn_sp || translation->has_entered_handler) {
		const struct fragment *interrupted =
			translation->has_entered_handler
				? cache_fragment_at(translator_of(thread->space)->cache, source_reader(thread),
						    arch_pc(&thread->interrupted))
				: NULL;
		uint32_t resumed = interrupted			      ? interrupted->piece->first_path
				   : translation->has_entered_handler ? 0
								      : arrival;
		if (resumed)
			replay_arrive(&translation->replay, resumed);
		translation->replay.pending.kind = RECORD_PLAIN;
		if (translation->sigreturn_sp && resumed)
			call_stacks_leave_handler(calls, translation->sigreturn_sp, resumed,
						  interrupted ? arch_sp(&thread->interrupted) : sp);
	}
	if (translation->has_entered_handler)
		call_stacks_enter_handler(calls, arrival, sp);
}

#include "tracee/thread.h"

bool thread_needs_stops(const struct thread *thread)
{
	const struct address_space *space = thread->space;
	FOR_EACH(resumption, space->resumptions)
		if (resumption->owner == thread && resumption->crossed)
			return true;
	return thread->alternate_stack.end || thread->landing || thread->cleanup || thread->mmap_return ||
	       arrlen(thread->resolving) || !thread->own_stack.start;
}

struct open_regions thread_open_regions(const struct thread *thread)
{
	const struct tracee *tracee = thread->space->tracee;
	return tracee->whole_run ? (struct open_regions){ .regions = tracee->whole_run_regions }
				 : summary_open_regions(account_summary(thread->account));
}

void thread_miss_site(struct thread *thread, const struct site *site)
{
	if (!thread->space->releasing && task_is_stopped(thread->task))
		tracee_miss_site(thread->space->tracee, site, "some of its instructions could not be probed");
}

// If the program had a SIGTRAP of its own blocked and pending, the two have merged into one.
bool thread_has_trapped(struct thread *thread, bool *has_merged)
{
	siginfo_t info;
	if (!task_signal_info(thread->task, &info))
		return false;
	*has_merged = info.si_code <= 0 && thread->signal_mask & signal_bit(SIGTRAP);
	return *has_merged || info.si_code == arch.trap_code;
}

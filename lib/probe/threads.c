// The records of threads, and of the address spaces and processes that they share.
#include "probe/internal.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <unistd.h>

struct image *image_create(struct prober *prober)
{
	struct image *image = NEW(struct image);
	*image = (struct image){ .prober = prober, .releasing = prober->releasing };
	return image;
}

static struct address_pair *copy_pairs(const struct address_pair *map)
{
	struct address_pair *copy = NULL;
	for (ptrdiff_t i = 0; i < hmlen(map); i++)
		hmput(copy, map[i].key, map[i].value);
	return copy;
}

struct image *image_fork(const struct image *parent)
{
	struct image *image = NEW(struct image);
	*image = *parent;
	image->threads = NULL;
	image->replays = NULL;
	image->breakpoints = NULL;
	image->ring_places = NULL;
	image->translator = (struct translator){ .rewritten = COPY_OF(parent->translator.rewritten) };
	image->patches = NULL;
	FOR_EACH(entry, parent->patches)
		arrput(image->patches, patch_entry_for(entry->patch));
	image->patched_bytes = copy_pairs(parent->patched_bytes);
	image->stacked_addresses = copy_pairs(parent->stacked_addresses);
	// A handler that forks returns in both processes.
	FOR_EACH(replay, parent->replays)
		hmput(image->stacked_addresses, replay->address, 0);
	image->modules = COPY_OF(parent->modules);
	image->stacks = COPY_OF(parent->stacks);
	image->arenas = COPY_OF(parent->arenas);
	FOR_EACH(arena, image->arenas)
		arena->owners = COPY_OF(arena->owners);
	for (ptrdiff_t i = 0; i < hmlen(parent->breakpoints); i++) {
		struct breakpoint *copy = NEW(struct breakpoint);
		*copy = *parent->breakpoints[i].value;
		copy->expected = 0;
		hmput(image->breakpoints, copy->insn.address, copy);
	}
	return image;
}

static void image_destroy(struct image *image)
{
	for (ptrdiff_t i = 0; i < hmlen(image->breakpoints); i++)
		free(image->breakpoints[i].value);
	hmfree(image->breakpoints);
	hmfree(image->patched_bytes);
	hmfree(image->stacked_addresses);
	FOR_EACH(entry, image->patches)
		free(entry->patch);
	arrfree(image->patches);
	arrfree(image->ring_places);
	arenas_release(image);
	translator_release(&image->translator);
	arrfree(image->threads);
	arrfree(image->modules);
	arrfree(image->stacks);
	arrfree(image->replays);
	free(image);
}

struct thread *thread_begin(struct task *task, struct image *image, struct process *process)
{
	struct prober *prober = image->prober;
	struct account_thread *sibling = arrlen(image->threads) ? image->threads[0]->account : NULL;
	if (!process) {
		process = NEW(struct process);
		process->ended = totals_create(prober);
	}
	process->members++;
	struct thread *thread = NEW(struct thread);
	*thread = (struct thread){ .task = task,
				   .image = image,
				   .process = process,
				   .meter = meter_create(prober->calibration),
				   .account =
					   account_thread_begin(prober->options.account, sibling, task->pid, task->tid),
				   .is_new = true };
	arrput(image->threads, thread);
	task->data = thread;
	return thread;
}

void thread_end(struct thread *thread)
{
	struct image *image = thread->image;
	ledger_close(thread);
	counting_end_thread(thread);
	ring_release(thread);
	trap_forget_replays(thread);
	hooks_arrived(thread, thread->landing);
	hooks_arrived(thread, thread->cleanup);
	for (size_t i = arrlenu(image->threads); i--;)
		if (image->threads[i] == thread)
			arrdelswap(image->threads, i);
	if (arrlen(image->threads))
		image_release_held(image);
	else
		image_destroy(image);
	if (!--thread->process->members) {
		totals_release(&thread->process->ended);
		free(thread->process);
	}
	thread->task->data = NULL;
	meter_destroy(thread->meter);
	totals_release(&thread->summed);
	arrfree(thread->resolving);
	free(thread);
}

void thread_resume(struct thread *thread, int signal)
{
	struct image *image = thread->image;
	translation_resume(thread);
	bool watches_syscalls = thread->watching_handler || thread->transfer.is_active || thread->translation.sigreturn;
	enum resume how = watches_syscalls ? RESUME_TO_SYSCALL : RESUME_RUN;
	// A step with a signal stops at the handler's first instruction.
	if (thread->entering_handler || thread->translation.is_stepping)
		how = RESUME_STEP;
	// Any stop uses up an interrupt.
	if ((image->releasing && (!thread->transfer.is_active || image->prober->hurrying)) ||
	    image == image->prober->attaching)
		task_interrupt(thread->task);
	thread->generation_seen = thread->image->generation;
	drain_prepare(thread);
	meter_expect_extra_work(thread->meter, stub_work_at_resume(thread));
	meter_resume(thread->meter, false);
	task_resume(thread->task, how, signal);
}

bool thread_needs_stops(const struct thread *thread)
{
	const struct image *image = thread->image;
	FOR_EACH(replay, image->replays)
		if (replay->owner == thread && replay->crossed)
			return true;
	size_t below = COUNT_UP_TO(image->stacks, thread->own_stack.end);
	return thread->alternate_stack.end || thread->landing || thread->cleanup || arrlen(thread->resolving) ||
	       !thread->own_stack.start || (below && image->stacks[below - 1].span.end > thread->own_stack.start);
}

struct open_regions thread_open_regions(const struct thread *thread)
{
	const struct prober *prober = thread->image->prober;
	return prober->whole_run ? (struct open_regions){ .regions = prober->whole_run_regions }
				 : account_open_regions(thread->account);
}

static long seccomp_filters(pid_t tid)
{
	SCOPED(free) char *status = file_read_setting("/proc/%d/status", tid);
	SCOPED(free) char *mode = status ? file_field(status, "Seccomp") : NULL;
	SCOPED(free) char *count = status ? file_field(status, "Seccomp_filters") : NULL;
	return !mode || text_equal(mode, "0") ? 0 : text_equal(mode, "2") && count ? strtol(count, NULL, 10) : -1;
}

// The filters that a program has inherited from perforate are known to be mild.
bool thread_may_inject(const struct thread *thread)
{
	long filters = seccomp_filters(thread->task->tid);
	return !filters ||
	       (filters > 0 && !thread->image->prober->was_attached && filters == seccomp_filters(getpid()));
}

int64_t thread_syscall(struct thread *thread, long number, const uint64_t arguments[6])
{
	uint64_t instruction = arena_syscall_instruction(thread->image);
	int64_t result = -ESRCH;
	bool ran = instruction && !thread->ring.is_draining &&
		   task_syscall(thread->task, instruction, number, arguments, &result);
	if (ran)
		meter_discard(thread->meter);
	return ran ? result : -ESRCH;
}

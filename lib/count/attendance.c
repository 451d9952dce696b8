#include "count/attendance.h"

#include "count/workers.h"
#include "trace/tracer.h"

#include <sys/resource.h>

// In nanoseconds.
enum { LONGEST_SILENCE = 1000 * 1000, LEAST_PENALTY = 100 * 1000, GREATEST_PENALTY = 100 * 1000 * 1000 };
enum { ANSWERS_TO_FORGIVE = 32 };

static void remove_from(struct thread **threads, const struct thread *thread)
{
	for (size_t i = arrlenu(threads); i--;)
		if (threads[i] == thread)
			arrdel(threads, i);
}

void attendance_ignore(struct thread *thread)
{
	if (!translation_of(thread)->is_heard)
		return;
	request_of(thread)->is_heard = translation_of(thread)->is_heard = false;
	remove_from(attendance_of(thread)->heard, thread);
}

void attendance_forget(struct thread *thread)
{
	attendance_ignore(thread);
	if (translation_of(thread)->is_behind)
		remove_from(attendance_of(thread)->behind, thread);
	translation_of(thread)->is_behind = false;
}

void attendance_release(struct attendance *attendance)
{
	arrfree(attendance->heard);
	arrfree(attendance->behind);
}

// Polling has taken a CPU that was needed, or was in vain. Each such case doubles the time that goes without.
static void back_off(struct attendance *attendance, uint64_t now)
{
	attendance->penalty = LESSER(2 * attendance->penalty + LEAST_PENALTY, (uint64_t)GREATEST_PENALTY);
	attendance->deaf_until = now + attendance->penalty;
	while (arrlen(attendance->heard))
		attendance_ignore(*attendance->heard);
}

static bool was_preempted(struct attendance *attendance)
{
	struct rusage usage;
	long former = attendance->preemptions;
	if (getrusage(RUSAGE_THREAD, &usage) == 0)
		attendance->preemptions = usage.ru_nivcsw;
	return attendance->preemptions != former;
}

static size_t spare_cpus(const struct thread *thread)
{
	return tracer_cpus(thread->task->tracer) - 1 - workers_in_use(count_engine_of(thread));
}

// Each that is heard needs a CPU besides perforate's, so it may displace the one that has
// been silent longest. If that one traps too, both are busy.
void attendance_note_trap(struct thread *thread, uint64_t now)
{
	struct translation *translation = translation_of(thread);
	struct attendance *attendance = attendance_of(thread);
	size_t room = spare_cpus(thread);
	if (translation->is_heard ? was_preempted(attendance) : now < translation->displaced_at + LONGEST_SILENCE)
		back_off(attendance, now);
	translation->asked_at = now;
	if (translation->is_heard || now < attendance->deaf_until || !room)
		return;
	if (arrlenu(attendance->heard) >= room) {
		struct thread *silent = *attendance->heard;
		FOR_EACH(other, attendance->heard)
			silent = translation_of(*other)->asked_at < translation_of(silent)->asked_at ? *other : silent;
		translation_of(silent)->displaced_at = now;
		attendance_ignore(silent);
	}
	request_of(thread)->is_heard = translation->is_heard = true;
	arrput(attendance->heard, thread);
}

void attendance_note_answer(struct thread *thread, uint64_t now)
{
	if (arrlenu(attendance_of(thread)->heard) > spare_cpus(thread))
		attendance_ignore(thread);
	attendance_of(thread)->penalty -= attendance_of(thread)->penalty / ANSWERS_TO_FORGIVE;
	translation_of(thread)->asked_at = now;
}

void attendance_note_silence(struct thread *thread, uint64_t now)
{
	struct attendance *attendance = attendance_of(thread);
	if (now <= translation_of(thread)->asked_at + LONGEST_SILENCE || arrlen(attendance->behind))
		return;
	attendance_ignore(thread);
	if (!arrlen(attendance->heard))
		back_off(attendance, now);
}

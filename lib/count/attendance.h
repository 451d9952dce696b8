// Chooses the threads whose requests perforate polls for. Polling takes a CPU, so it is given up for a while whenever
// that turns out to be needed for something else.
#pragma once

#include "count/trace.h"

static inline struct thread_request *request_of(const struct thread *thread)
{
	return &trace_block(&translation_of(thread)->trace)->request;
}

static inline struct attendance *attendance_of(const struct thread *thread)
{
	return &count_engine_of(thread)->attendance;
}

// For a thread that has had to trap for a request. It is heard from now on, if that can be.
void attendance_note_trap(struct thread *thread, uint64_t now);
void attendance_note_answer(struct thread *thread, uint64_t now);
// For one that is heard, and has no request. It is ignored if that has lasted long.
void attendance_note_silence(struct thread *thread, uint64_t now);
// Its next request will trap.
void attendance_ignore(struct thread *thread);
// Before its trace is closed.
void attendance_forget(struct thread *thread);
void attendance_release(struct attendance *attendance);

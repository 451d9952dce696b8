// Moves threads between the original code and its translation. Whatever else handles a stop sees only the original.
#pragma once

#include "count/state.h"
#include "trace/tracer.h"

// At a stop that is no request, first: takes the thread's records, and moves it to the original code.
void translation_stopped(struct thread *thread, const struct stop *stop);
// The same for a thread that is in a system call. Returns whether it has crossed the site at which it stands.
bool translation_leave(struct thread *thread);
// Before every resume: moves it to translated code, if it should be there.
void translation_resume(struct thread *thread);
bool translation_own_fault(struct thread *thread, int signal);
// After a probe has trapped: it need not do so again for the same return address or goroutine.
void translation_learn(struct thread *thread, const struct breakpoint *breakpoint);
void translation_note_syscall(struct thread *thread);
void translation_note_clone(struct thread *parent, struct thread *child, uint64_t clone_flags);
void translation_start_child(struct thread *thread);
// For a thread that is about to go on at the latest fragment that was asked for: spares it some of its next stops.
void translation_look_ahead(struct thread *thread);
// Does so now and then, as routes.h describes. The thread may be running.
void translation_improve_routes(struct thread *thread);
// Whether it should be in translated code.
bool translation_is_wanted(const struct thread *thread);
// Ends its lingering, if its calls have become rare.
void translation_watch_lingering(struct translation *translation, uint64_t now);
void translation_unmap(struct thread *thread);
void translator_release(struct translator *translator);

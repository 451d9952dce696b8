// Moves threads between the original code and its translation. Whatever else handles a stop sees only the original.
#pragma once

#include "count/state.h"
#include "trace/tracer.h"

// For a stop that only asks for more code, or for room in the trace. The thread is resumed before its trace is
// replayed.
bool translation_absorbs(struct thread *thread, const struct stop *stop);
// At every other stop, first: takes the thread's records, and moves it to the original code.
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
// Adds the return at which the thread stands to the regions that it has open.
void translation_count_return(struct thread *thread, const struct insn *insn);
void translation_unmap(struct thread *thread);
void translator_release(struct translator *translator);

// A thread's block, and the buffers for its trace. While the thread fills one, perforate replays those before it.
#pragma once

#include "count/state.h"

bool trace_open(struct thread *thread);
// Keeps its memory for another thread.
void trace_close(struct thread *thread);
struct thread_block *trace_block(const struct trace *trace);
// Replays what the thread has recorded, which may still be running.
void trace_drain(struct thread *thread);
// The same for a small part of its full buffers.
void trace_drain_part(struct thread *thread);
bool trace_has_full_buffer(const struct trace *trace);
bool trace_has_room(const struct trace *trace, uint64_t pointer);
// Gives the meter what the replay has counted, as a drain does.
void trace_take_work(struct thread *thread);
// Drains the other threads, where a call that began on one of them may end on this.
void trace_drain_others(struct thread *thread);
// After a drain: `pointer` is the end of the trace by the thread's own account.
void trace_check_end(struct thread *thread, uint64_t pointer);
// Records and replays what a stopped thread has run and not yet recorded. `regs` are those of the original code.
void trace_add_unfinished(struct thread *thread, const struct fragment *fragment, const struct fragment_place *place,
			  const struct regs *regs, uint64_t steps);
// For a thread that has been drained. Returns the address of its next record.
uint64_t trace_restart(struct thread *thread);
// After that: it is to ask for room when it has recorded so many bytes.
void trace_shorten(struct thread *thread, size_t size);
// After a drain: whether it has recorded nothing since it was restarted.
bool trace_is_empty(const struct thread *thread);
// For one that has not been drained, and whose trace ends at `pointer`. That is the address too, unless its buffer is
// full. 0 if it is, and no other is free.
uint64_t trace_continue(struct thread *thread, uint64_t pointer);
// Lets probes record a return address or a goroutine. The second function takes back all of them.
void trace_learn(struct trace *trace, uint64_t word);
void trace_unlearn(struct trace *trace);

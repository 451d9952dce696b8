// A thread's block, and the two buffers for its trace. While the thread fills one, perforate may read the other.
#pragma once

#include "count/state.h"

bool trace_open(struct thread *thread);
// Keeps its memory for another thread.
void trace_close(struct thread *thread);
struct thread_block *trace_block(const struct trace *trace);
// Replays what the thread has recorded, which may still be running.
void trace_drain(struct thread *thread);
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
// For one that has not: it is to go on in the other buffer, whose address is returned. trace_finish_switch then
// replays the first.
uint64_t trace_begin_switch(struct thread *thread);
void trace_finish_switch(struct thread *thread, uint64_t pointer);
// Lets probes record a return address or a goroutine. The second function takes back all of them.
void trace_learn(struct trace *trace, uint64_t word);
void trace_unlearn(struct trace *trace);

// Which counts go into a crossing: the thread's, its process's, or those of the whole run.
#pragma once

#include "tracee/thread.h"

// Opens the thread's counters, or opens them anew.
void readings_start(struct thread *thread);
// For a thread whose address space is ready: starts what must count from its first instruction.
void readings_begin_thread(struct thread *thread);
struct reading readings_take(struct thread *thread);
void readings_end_thread(struct thread *thread);
void readings_end_run(struct tracee *tracee, bool program_ended);
// Where a mem: event's symbol is in `bin`, and how long. 0 if it is not there.
uint64_t watched_symbol(struct binary *bin, const char *symbol, uint64_t *size);

// What the accounting needs from where it runs. perforate has these in account.c, and the program in its runtime.
#pragma once

#include "account/state.h"

// Zeroed, aligned to 16, and kept for as long as the thread's family.
void *host_allocate(struct account_thread *thread, size_t size);
// Room for a call's record, and then the word that it is filled in.
struct call_record *host_begin_record(struct account_thread *thread);
void host_end_record(struct account_thread *thread);
enum read_budget { BUDGET_AMPLE, BUDGET_SPENT, BUDGET_OVERDRAWN };
// For reading counters on demand. A thread that traps has read them anyway.
enum read_budget host_read_budget(const struct account_thread *thread);
void host_close_gap(struct account_thread *thread); // Brings `gap_counts` up to this crossing.
// `change` is 1 for an activation that the stack's thread gains, and -1 for one that it loses.
#ifdef IN_RUNTIME
#define host_observe(stack, activation, change) ((void)(stack), (void)(activation))
#else
void host_observe(const struct stack *stack, const struct activation *activation, int change);
#endif

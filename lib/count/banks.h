// A thread counts in one bank for each set of regions that it has had open lately, so a crossing only has to change
// the bank. The counters are read when a bank is needed for another set, or the thread ends.
#pragma once

#include "count/state.h"

bool banks_open(struct thread *thread);
// Takes what is in its banks, and keeps it for another thread.
void banks_close(struct thread *thread);
void banks_release(struct bank_set *set);
struct crossing_log *banks_log(const struct bank_set *set);
bool banks_holds(const struct bank_set *set, uint64_t address);
const struct bank *banks_find(const struct bank_set *set, uint64_t address); // Or NULL.
// The address of a bank for the regions that are open.
uint64_t banks_choose(struct thread *thread);
// Gives the meter what a bank has gained. False if the totals cannot be true.
bool banks_take_totals(struct thread *thread, uint64_t bank, const uint64_t totals[WORK_COUNT]);
void banks_take_all_totals(struct thread *thread);
void banks_count(struct bank_set *set, size_t bank, size_t counter);
// Counts what a thread has run and not yet counted itself, in the regions that are open.
void banks_add_unfinished(struct thread *thread, const struct fragment *fragment, const struct fragment_place *place,
			  uint64_t steps);
void banks_forget_transitions(struct bank_set *set);

// Crossings -> activations -> statistics. Makes no system calls, and knows no architecture. This is perforate's side:
// it has the threads that cross here, by account_cross, and takes in what the others have summed in the program.
#pragma once

#include "account/collect.h"
#include "account/options.h"
#include "account/summary.h"
#include "account/threads.h"
#include "profile/profile.h"

struct account;
struct account *account_create(const struct account_options *options);
// Its threads must have ended.
void account_destroy(struct account *account);
const struct account_settings *account_settings(const struct account *account);
size_t account_run_counts_size(const struct account *account);
// Before any thread begins: keeps them in this zeroed memory, which is borrowed.
void account_place_run_counts(struct account *account, void *memory);
// Before the first thread begins. See account/sampled_calls.h.
void account_read_on_demand(struct account *account);
double account_delay(const struct account *account);		// What all threads have lost to probes, in nanoseconds.
void account_add_delay(struct account *account, uint64_t time); // That some thread has lost to a stop.

// `sibling` is a thread of the same address space, or NULL for the first.
struct account_thread *account_thread_begin(struct account *account, struct account_thread *sibling, int pid, int tid);
// What is open on its own stack is unfinished; with the last thread of an address space, all that is open there.
// `name` may be NULL. Frees the thread.
void account_thread_end(struct account_thread *thread, struct reading last, const char *name);

// From now on the thread accounts in the program, in the account_thread at `address`. It has nothing open here.
// Returns the serial number that it is to have there.
uint64_t account_thread_move(struct account_thread *thread, const struct memory_view *view, uint64_t address);
// These are false if what the program has written cannot be true. Each takes the sums, and goes on here with what is
// open. The second is for the last thread of an address space, after the first if that thread had been moved.
bool account_thread_recall(struct account_thread *thread);
bool account_family_recall(struct account_thread *thread, const struct memory_view *view, uint64_t address);
// By channel, its latest.
void account_thread_reading(const struct account_thread *thread, uint64_t *channels);
// For a call that has ended in the program. False if it cannot be true.
bool account_announce(struct account_thread *thread, struct call_record *record, int64_t clock_error);

// This, account_summary and account_awaits know nothing of threads that have been moved.
bool account_has_open(const struct account_thread *thread);
struct summary *account_summary(const struct account_thread *thread);
// Whether an open activation will end by returning to `address`.
bool account_awaits(struct account *account, uint64_t address);
// When the oldest activation that is open on it began, as ended_call would say. UINT64_MAX if there is none.
uint64_t account_open_since(const struct account_thread *thread);

// Fills in all that is known of a region that was found, once. The result's events are those of the options.
void account_result(const struct account *account, uint32_t region, struct region_result *result);
// What may have disturbed a region's outermost calls.
struct disturbance {
	double crossings; // Inside them, or at their ends.
	double delay;	  // For how long they may have waited for the probes of other threads.
	bool has_gaps;	  // Counters that are read on demand were not at some of those crossings.
};
struct disturbance account_disturbance(const struct account *account, uint32_t region);
// The total time of the region that has the most.
double account_longest(const struct account *account);
// Appends to the array *tree; `names` is by region. False if regions nested too deeply or in too many ways for it.
bool account_tree(const struct account *account, const char *const *names, struct tree_node **tree);
// The calls that have ended so far, and the region with the most time, or UINT32_MAX.
uint64_t account_calls(const struct account *account, uint32_t *busiest);

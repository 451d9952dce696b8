// What is kept of the activations that have ended, over all threads. Private to lib/account.
#pragma once

#include "account/nesting.h"
#include "account/records.h"
#include "profile/histogram.h"

struct event_statistics {
	struct scaled_sum total, self;
	uint64_t min, max, values;
	struct histogram histogram;
	bool counted, lost; // Whether any activation had it, and whether any lacked it.
	// If it is read on demand, `total` is an estimate for the calls that are covered.
	struct {
		uint64_t calls, covered, read, gaps;
		uint64_t placed; // What readings have shown to lie inside any of its calls, as `self` has it.
	} samples;
};

struct thread_identity {
	uint64_t serial;
	int pid, tid;
};

struct thread_row {
	uint64_t key; // The thread's serial number.
	int pid, tid;
	uint64_t calls, outermost;
	struct event_statistics *events; // Without histograms.
};

struct region_statistics {
	uint64_t calls, outermost, unwound, unfinished, migrated, skipped;
	uint64_t probe_time, crossings, traps, delay, slowest_call;
	int slowest_tid;
	unsigned doubts;
	struct event_statistics *events; // NULL until the first call.
	struct thread_row *threads;	 // map
	uint64_t preempted, undivided, calls_without_units;
	double units;
	struct {
		char *key;
		struct region_statistics *value;
	} * groups;		   // map, by the key as text
	struct slow_call *slowest; // array: the slowest first
};

struct statistics {
	const struct account_settings *settings;
	struct record_reader reader;
	struct region_statistics **by_key; // array, by the number of a key: its group, or NULL if that is not known yet
	uint64_t longest;		   // Of the regions' total times.
	struct region_statistics *regions; // array
	struct nesting *nesting;
	struct {
		uint64_t key;
		char *value;
	} * thread_names; // map: only of threads that have a row
};

struct statistics *statistics_create(struct record_reader reader);
void statistics_destroy(struct statistics *statistics);
// These last until the next is asked for.
struct region_statistics *statistics_region(struct statistics *statistics, uint32_t index);
struct region_statistics *statistics_group(struct statistics *statistics, uint32_t index, const char *key);
// All but the histograms and the details. `missing` is by channel.
void statistics_add(struct statistics *statistics, struct region_statistics *region, struct thread_identity thread,
		    const struct region_sums *sums, struct event_sums *events, const bool *missing);
// `kept` is sound, and is followed by its record.
void statistics_add_slow_call(struct statistics *statistics, struct thread_identity thread, struct kept_call *kept,
			      const bool *missing);
// To the histogram of an event, or for QUIET_EVENT to those of all.
void statistics_add_values(const struct statistics *statistics, struct region_statistics *region, unsigned event,
			   uint64_t value, uint64_t count);
void statistics_name_thread(struct statistics *statistics, uint64_t thread_serial, const char *name);

// From the record that a probe has made to the crossing that the account gets.
#pragma once

#include "count/state.h"
#include "tracee/hit.h"

// From the CPU's clock to CLOCK_MONOTONIC. Zeroed, it is found when it is first needed.
struct tick_scale {
	uint64_t ticks; // Since the thread was resumed.
	double nanoseconds_each;
};

// Fills in what a record tells of *hit, whose other fields must be 0, and returns the probe's fragment. NULL if the
// record cannot be true.
const struct fragment *crossings_read(struct thread *thread, const struct probe_record *record, struct hit *hit);
void crossings_account(struct thread *thread, const struct fragment *fragment, const struct probe_record *record,
		       struct hit *hit, struct tick_scale *scale);

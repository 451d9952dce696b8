// Every call on its thread, in the Chrome trace format, written as it ends.
#pragma once

#include "account/account.h"

// Zeroed but for the first three, it is ready.
struct timeline {
	FILE *stream;
	const struct profile *events; // Has those of the run.
	uint64_t limit;		      // In bytes.
	uint64_t origin, written, calls;
	uint64_t left_out, first_left_out; // How many calls, and when the first of them ended.
};

void timeline_begin(struct timeline *timeline, uint64_t now);
void timeline_add(struct timeline *timeline, const char *region, const struct ended_call *call);
// Returns what was left out, or NULL. The caller frees it.
char *timeline_end(struct timeline *timeline);

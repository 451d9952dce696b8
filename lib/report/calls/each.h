// Rows for single calls. They are written as they come, so the columns have fixed widths and the name goes last.
#pragma once

#include "account/account.h"

// All of it is borrowed.
struct each {
	FILE *stream;
	const struct profile *events; // It has the run's events, and no regions.
	char *const *value_names;     // array: CSV has a column for each
	bool as_csv;
};

void each_write_header(struct each each);
void each_write_call(struct each each, const char *region, const struct ended_call *call);

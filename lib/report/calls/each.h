// Rows for single calls. They are written as they come, so the columns have fixed widths and the name goes last.
#pragma once

#include "account/account.h"

// A row for each call, as it ends. `events` has the events of the run.
void each_write_header(const struct profile *events, bool as_csv, FILE *stream);
void each_write_call(const struct profile *events, const char *region, const struct ended_call *call, bool as_csv,
		     FILE *stream);

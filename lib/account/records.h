// From the record of a call, in which the program may have written anything, to what a user is told of it. Private to
// lib/account.
#pragma once

#include "account/options.h"

struct record_reader {
	const struct account_options *options;
	const struct account_settings *settings;
};

// Whether the rest of this header may be given it.
bool record_is_sound(const struct call_record *record, size_t region_count);
// Fills in `totals`, by event, and all of the call but its thread, its clock's error and its values. `missing` is the
// thread's, by channel.
struct ended_call record_read(struct record_reader reader, const struct call_record *record, const bool *missing,
			      double *totals);
// An array. `only_asked` leaves out the parameters that no option has named.
struct shown_value *record_shown_values(struct record_reader reader, struct call_record *record, bool only_asked);
// `string` is read only for a value that is one. The caller frees the result.
char *record_value_text(struct record_reader reader, struct value value, const struct value_string *string);
// All but the thread. `kept` is followed by its record.
struct slow_call record_read_kept(struct record_reader reader, struct kept_call *kept, const bool *missing);

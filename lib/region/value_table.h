// The values that a run wants, and the slots that they have in each region. Private to lib/region.
#pragma once

#include "region/value_code.h"
#include "region/value_formats.h"
#include "region/value_options.h"
#include "region/value_syntax.h"

struct wanted_value {
	const struct value_option *option;
	struct value_syntax syntax;
	uint32_t string; // Which of a call's strings it fills, if it is one.
	bool is_found;	 // Some region has it.
	// Why the region that came nearest to having it does not, or NULL; and how near that was.
	struct error *problem;
	unsigned progress;
};

struct region_slots {
	char *names[MOST_SLOTS];		       // NULL where the slot is free.
	const struct wanted_value *wanted[MOST_SLOTS]; // NULL too for a parameter that is shown by default.
};

struct value_table {
	struct wanted_value *wanted;  // array
	struct region_slots *regions; // array, which ends after the last region that has a slot
	struct value_formats formats;
	struct error *conflict; // The first region that was given more values than it can have.
	bool keeps_slow_calls;
	size_t slot_count, string_count;
};

MUST_CHECK struct error *value_table_create(const struct value_options *options, struct value_table **out);
void value_table_destroy(struct value_table *table); // Accepts NULL.
DEFINE_SCOPED(value_table_destroy, struct value_table *)

// "--by", "--per" or "--show".
const char *value_option_name(const struct value_option *option);
// The slot that the value has in a region, which it gets now if it has none. -1 if it cannot have one, which is noted.
int value_table_slot(struct value_table *table, uint32_t region, const char *region_name, struct wanted_value *wanted);
// The same for a parameter that is shown by default. -1 if all slots are taken.
int value_table_default_slot(struct value_table *table, uint32_t region, const char *name);

// A call's values, from its start to its end, and the group and the units that they give.
#pragma once

#include "account/group_keys.h"

void details_begin(struct account_thread *thread, struct stack *stack, struct activation *activation);
// Gives the group the self that its region has gained since the last outermost call.
void details_share_event_selves(struct account_thread *thread, struct region_sums *sums, struct region_sums *group);
// Fills in all of a record's values.
void details_copy_values(struct account_thread *thread, const struct activation *activation, struct value *slots);

HOT_PATH struct value_string *details_strings(const struct account_thread *thread, struct call_details *details)
{
	return (struct value_string *)(details->slots + thread->details.slot_count);
}

HOT_PATH const struct value_op *details_run(struct account_thread *thread, struct call_details *details,
					    const struct value_op *code)
{
	// Strings take too uneven a time for the mean of it to be subtracted.
	if (UNLIKELY(thread->details.string_count))
		thread->has_worked = true;
	return value_code_run(code, &thread->site.source, details->slots, details_strings(thread, details),
			      &details->stored);
}

HOT_PATH struct value details_value(struct account_thread *thread, const struct call_details *details, unsigned slot)
{
	struct value value = details->slots[slot];
	if (UNLIKELY(!(details->stored >> slot & 1)))
		return (struct value){ 0 };
	if (value.format != FORMAT_CALL_SITE)
		return value;
	const struct call_site *site =
		thread->site.find_call_site(thread->site.source.context, value.bits, value.frames);
	return site ? (struct value){ .bits = site->number, .format = FORMAT_CALLER } : (struct value){ 0 };
}

HOT_PATH void details_add_units(struct region_details *sums, struct value units)
{
	if (UNLIKELY(units.format != FORMAT_UNSIGNED))
		sums->calls_without_units++;
	else if (UNLIKELY(__builtin_add_overflow(sums->units, units.bits, &sums->units)))
		sums->units = UINT64_MAX;
}

// Completes its values, and adds its units to its region and its group. Returns that group, or NULL.
HOT_PATH struct region_sums *details_end(struct account_thread *thread, const struct activation *activation,
					 enum ending ending)
{
	struct call_details *details = details_of(thread, activation);
	struct region_sums *sums = activation->sums, *group = NULL;
	if (details->code && ending == ENDING_RETURNED && !(activation->doubts & DOUBT_END_UNSEEN) &&
	    thread->site.source.regs)
		details_run(thread, details, *details->code + details->return_index);
	if (UNLIKELY(activation->depth))
		return NULL;
	struct region_details *region = sums_details(thread, sums);
	if (thread->details.has_groups) {
		group = group_keys_find(thread, sums, details_value(thread, details, SLOT_GROUP_KEY),
					details_strings(thread, details));
		group->self += sums->self - region->grouped_selves[CHANNEL_TIME];
		region->grouped_selves[CHANNEL_TIME] = sums->self;
	}
	if (thread->details.has_units) {
		struct value units = details_value(thread, details, SLOT_UNITS);
		details_add_units(region, units);
		if (group)
			details_add_units(sums_details(thread, group), units);
	}
	return group;
}

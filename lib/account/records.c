#include "account/records.h"

#include "account/marks.h"
#include "account/scaled_sum.h"
#include "base/clock.h"
#include "base/text.h"
#include "region/call_sites.h"
#include "region/values.h"

static const char *const endings[] = { "returned", "unwound", "unfinished" };

static bool is_bool(const bool *field)
{
	return *(const uint8_t *)field <= 1;
}

bool record_is_sound(const struct call_record *record, size_t region_count)
{
	return record->ending < COUNT_OF(endings) && record->region < region_count && is_bool(&record->has_migrated) &&
	       is_bool(&record->may_overlap) && is_bool(&record->is_read) && is_bool(&record->has_gaps);
}

struct ended_call record_read(struct record_reader reader, const struct call_record *record, const bool *missing,
			      double *totals)
{
	const struct account_settings *settings = reader.settings;
	struct ended_call call = { .region = record->region,
				   .number = record->number,
				   .depth = record->depth,
				   .began = record->ended - record->totals[CHANNEL_TIME] -
					    record->totals[CHANNEL_PROBE_TIME],
				   .ended = record->ended,
				   .may_overlap = record->may_overlap || record->doubts & DOUBT_SUSPENDED,
				   .ending = endings[record->ending],
				   .totals = totals,
				   .marks = marks_of(record->doubts, settings->event_count == 1) };
	for (size_t i = 0; i < settings->event_count; i++) {
		struct scaled_sum sum = sum_of(record->totals, settings->events[i]);
		bool is_on_demand = is_read_on_demand(settings, i);
		bool is_lost = i && (record->has_migrated || missing[settings->events[i].count] ||
				     (is_on_demand && !record->is_read));
		totals[i] = is_lost ? NAN : estimate(sum);
		call.marks |=
			!is_lost && (sum.running < sum.enabled || (is_on_demand && record->has_gaps)) ? MARK_SCALED : 0;
	}
	size_t clock = reader.options->cpu_clock;
	call.off_cpu = divide_off_cpu(clock ? totals[0] - totals[clock] : NAN, record->totals[CHANNEL_PREEMPTED],
				      record->totals[CHANNEL_UNDIVIDED]);
	return call;
}

char *record_value_text(struct record_reader reader, struct value value, const struct value_string *string)
{
	if (value.format != FORMAT_CALLER && value.format != FORMAT_CALL_SITE)
		return value_text(reader.options->regions, value, string);
	const char *caller =
		value.format == FORMAT_CALLER ? call_sites_caller(reader.options->call_sites, value.bits) : NULL;
	return text_copy(caller ? caller : UNREADABLE_VALUE);
}

static bool is_shown(const struct shown_value *values, const char *name)
{
	FOR_EACH(value, values)
		if (text_equal(value->name, name))
			return true;
	return false;
}

struct shown_value *record_shown_values(struct record_reader reader, struct call_record *record, bool only_asked)
{
	const struct detail_settings *details = &reader.settings->details;
	const struct region_set *regions = reader.options->regions;
	struct value *slots = record_values(record, reader.settings);
	struct shown_value *values = NULL;
	for (size_t slot = 0; slot < details->slot_count; slot++) {
		const char *name = slot == SLOT_CALL_SITE ? NULL : values_name(regions, record->region, slot);
		struct value value = slots[slot];
		if (!name || (only_asked && !values_is_asked(regions, record->region, slot)) || is_shown(values, name))
			continue;
		if (value.format == FORMAT_STRING && value.string >= details->string_count)
			value = (struct value){ 0 };
		const struct value_string *string =
			value.format == FORMAT_STRING ? strings_after(slots, reader.settings) + value.string : NULL;
		arrput(values, ((struct shown_value){ text_copy(name), record_value_text(reader, value, string) }));
	}
	return values;
}

struct slow_call record_read_kept(struct record_reader reader, struct kept_call *kept, const bool *missing)
{
	const struct region *regions = reader.options->regions->regions;
	double *totals = NULL;
	struct ended_call ended =
		record_read(reader, kept_record(kept), missing, arraddnptr(totals, reader.settings->event_count));
	struct slow_call call = {
		.number = (double)ended.number,
		.start = (double)excess(ended.began, reader.options->began),
		.ending = text_copy(ended.ending),
		.totals = totals,
		.marks = ended.marks,
		.off_cpu = ended.off_cpu,
		.values = record_shown_values(reader, kept_record(kept), false),
		.stack = call_sites_stack(reader.options->call_sites, kept->callers,
					  LESSER(kept->caller_count, (uint32_t)DEEPEST_CALLER)),
	};
	for (size_t i = 0; i < LESSER(kept->inside_count, (uint32_t)MOST_INSIDE); i++) {
		struct inner_entry entry = kept->inside[i];
		if (entry.calls && entry.region < arrlenu(regions))
			arrput(call.inside, ((struct inner_calls){ text_copy(regions[entry.region].name),
								   (double)entry.calls, (double)entry.time }));
	}
	return call;
}

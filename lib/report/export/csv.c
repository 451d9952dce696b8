#include "report/export/csv.h"

#include "base/text.h"
#include "metric/derived.h"
#include "metric/models.h"
#include "metric/topdown.h"
#include "profile/spelling.h"
#include "report/common/groups.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"
#include "report/common/stories.h"

// A spreadsheet would run text that starts like a formula, so that gets an apostrophe.
void csv_text(FILE *stream, const char *text)
{
	SCOPED(free) char *valid = text_as_utf8(text);
	bool like_formula = *valid && strchr("=+-@\t\r", *valid), quoted = like_formula || strpbrk(valid, ",\"\r\n");
	text_replace(&valid, "\"", "\"\"");
	fprintf(stream, "%s%s%s%s", quoted ? "\"" : "", like_formula ? "'" : "", valid, quoted ? "\"" : "");
}

// An apostrophe of its own is spelled out, so that it differs from one that csv_text adds.
void csv_bytes(FILE *stream, const char *bytes)
{
	SCOPED(free) char *printable = spell_printable(bytes);
	SCOPED(free) char *text = *printable == '\'' ? text_format("\\x27%s", printable + 1) : TAKE(printable);
	if (is_whole_number(text))
		fputs(text, stream);
	else
		csv_text(stream, text);
}

static void write_numbers(FILE *stream, const double *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fprintf(stream, ",%s", show_plain(numbers[i]).text);
}

#define WRITE_NUMBERS(stream, ...)                                                                                     \
	write_numbers(stream, (const double[]){ __VA_ARGS__ }, COUNT_OF(((const double[]){ __VA_ARGS__ })))

static void write_event(FILE *stream, const char *event, const char *unit)
{
	fputc(',', stream);
	csv_text(stream, event);
	fputc(',', stream);
	csv_text(stream, unit);
}

static void write_words(FILE *stream, char *words)
{
	SCOPED(free) char *printable = text_printable(words ? words : "");
	fputc(',', stream);
	csv_text(stream, printable);
	free(words);
}

// What some rows of a profile are about: a region, or one of its threads, groups or slow calls.
struct subject {
	const struct profile *profile;
	const struct region_result *region, *group;
	const struct thread_result *thread;
	const struct slow_call *call;
	bool is_wide; // The rows have the columns for values.
};

// The rest of a row. A number that it lacks is NaN.
struct cells {
	const char *event, *unit;
	struct figure figure;
	double mean, units, per_unit;
	struct off_cpu off_cpu;
};

static void write_counts(FILE *stream, struct subject subject)
{
	const struct region_result *region = subject.region;
	csv_text(stream, region->name);
	fprintf(stream, ",%s", subject.call ? "slow-call" : subject.group ? "group" : status_names[region->status]);
	if (subject.call)
		WRITE_NUMBERS(stream, subject.call->tid, 1, 1, NAN, NAN, NAN);
	else if (subject.group)
		WRITE_NUMBERS(stream, NAN, subject.group->calls, subject.group->outermost, NAN, NAN, NAN);
	else if (subject.thread)
		WRITE_NUMBERS(stream, subject.thread->tid, subject.thread->calls, subject.thread->outermost, NAN, NAN,
			      NAN);
	else
		WRITE_NUMBERS(stream, NAN, region->calls, region->outermost, region->unwound, region->unfinished,
			      region->migrated);
}

static void write_value_cells(FILE *stream, struct subject subject, const struct cells *cells)
{
	const struct slow_call *call = subject.call;
	fputc(',', stream);
	csv_bytes(stream, subject.group ? subject.group->name : "");
	WRITE_NUMBERS(stream, cells->units, cells->per_unit, cells->off_cpu.blocked, cells->off_cpu.preempted,
		      call ? call->number : NAN, call ? call->start : NAN);
	write_words(stream, call ? values_in_words(call->values) : NULL);
	write_words(stream, call ? callers_in_words(call, true) : NULL);
	write_words(stream, call ? inside_in_words(subject.profile, call, true) : NULL);
}

static void write_row(FILE *stream, struct subject subject, struct cells cells)
{
	const struct figure *figure = &cells.figure;
	write_counts(stream, subject);
	write_event(stream, cells.event, cells.unit);
	WRITE_NUMBERS(stream, figure->total, figure->self, cells.mean, figure->min, figure->p50, figure->p99,
		      figure->max);
	fprintf(stream, ",%s", show_marks(figure->marks).text);
	if (subject.is_wide)
		write_value_cells(stream, subject, &cells);
	fputs("\r\n", stream);
}

static struct cells only_total(const char *event, const char *unit, double total, unsigned marks)
{
	struct figure figure = {
		.total = total, .self = NAN, .min = NAN, .p50 = NAN, .p99 = NAN, .max = NAN, .marks = marks
	};
	return (struct cells){ event, unit, figure, NAN, NAN, NAN, { NAN, NAN, false } };
}

static void write_ratios(struct subject subject, const struct region_result *costs, FILE *stream)
{
	SCOPED(array_free) struct derived *all = derived_of(subject.profile, costs);
	FOR_EACH(derived, all)
		write_row(stream, subject,
			  only_total(derived->key, derived->is_share ? "share" : "ratio", derived->value,
				     derived->marks));
}

static void write_breakdown(struct subject subject, FILE *stream)
{
	struct breakdown breakdown;
	if (!breakdown_of(subject.profile, subject.region, -1, &breakdown))
		return;
	SCOPED(free) char *absence = breakdown_absence(&breakdown);
	if (absence) {
		SCOPED(free) char *line = text_format("top-down: %s", absence);
		write_row(stream, subject, only_total(line, "share", NAN, breakdown.marks));
	}
	for (size_t node = 0; node < NODE_COUNT; node++)
		if (!isnan(breakdown.shares[node]))
			write_row(
				stream, subject,
				only_total(topdown_nodes[node].key, "share", breakdown.shares[node], breakdown.marks));
}

// Of a region or a group.
static void write_costs(struct subject subject, FILE *stream)
{
	const struct profile *profile = subject.profile;
	const struct region_result *costs = subject.group ? subject.group : subject.region;
	for (size_t i = 0; i < arrlenu(profile->events); i++) {
		const struct profile_event *event = &profile->events[i];
		const struct figure *figure = &costs->figures[i];
		struct off_cpu off = i ? (struct off_cpu){ NAN, NAN, false } : region_off_cpu(profile, costs).parts;
		write_row(stream, subject,
			  (struct cells){ event->key, event->unit, *figure, figure_mean(costs, figure), costs->units,
					  cost_per_unit(costs, i), off });
		FOR_EACH(thread, costs->threads) {
			struct cells cells = only_total(event->key, event->unit, thread->totals[i], figure->marks);
			cells.figure.self = thread->selves[i];
			cells.mean = thread->totals[i] / thread->outermost;
			write_row(stream,
				  (struct subject){ profile, costs, .thread = thread, .is_wide = subject.is_wide },
				  cells);
		}
	}
	write_ratios(subject, costs, stream);
}

static void write_slow_call(struct subject subject, FILE *stream)
{
	const struct profile *profile = subject.profile;
	const struct slow_call *call = subject.call;
	for (size_t i = 0; i < arrlenu(profile->events); i++) {
		struct cells cells = only_total(profile->events[i].key, profile->events[i].unit, call->totals[i],
						call_marks(profile, i, call->marks));
		if (!i)
			cells.off_cpu = call_off_cpu(profile, call->totals, call->off_cpu).parts;
		write_row(stream, subject, cells);
	}
}

// Only then are there columns for them, so that other files stay as their readers know them.
static bool has_values(const struct profile *profile)
{
	FOR_EACH(region, profile->regions)
		if (region->by || region->groups || !isnan(region->units) || region_keeps_slowest(region))
			return true;
	return false;
}

static void write_profile(const struct report *report, FILE *stream)
{
	const struct profile *profile = report->profile;
	bool is_wide = has_values(profile);
	fputs("region,status,thread,calls,outermost,unwound,unfinished,migrated,event,unit,total,self,mean,min,p50,p99,"
	      "max,marks",
	      stream);
	fputs(is_wide ? ",key,units,per_unit,blocked,preempted,call,start,values,stack,inside\r\n" : "\r\n", stream);
	FOR_EACH(region, profile->regions) {
		SCOPED(array_free) const struct region_result **groups = groups_in_order(report, region);
		write_costs((struct subject){ profile, region, .is_wide = is_wide }, stream);
		write_breakdown((struct subject){ profile, region, .is_wide = is_wide }, stream);
		FOR_EACH(group, groups)
			write_costs((struct subject){ profile, region, .group = *group, .is_wide = is_wide }, stream);
		FOR_EACH(call, region->slowest)
			write_slow_call((struct subject){ profile, region, .call = call, .is_wide = is_wide }, stream);
	}
}

// `key` is NULL unless the pair is of a group.
static void write_pair(const char *region, const char *key, const struct region_pair *pair, bool is_wide, FILE *stream)
{
	for (size_t i = 0; i < GREATER(arrlenu(pair->rows), (size_t)1); i++) {
		csv_text(stream, region);
		fprintf(stream, ",%s%s", pair->rows ? "paired" : pair_absence(pair), key ? "-group" : "");
		if (pair->rows) {
			const struct change_row *row = &pair->rows[i];
			const struct change *change = &row->change;
			write_event(stream, row->event, row->unit);
			fprintf(stream, ",%s", basis_names[row->basis]);
			WRITE_NUMBERS(stream, change->before, change->after, change->estimate, change->low,
				      change->high, change->p, row->runs_needed);
			fprintf(stream, ",%s,%d,%s", verdict_names[row->verdict], change->at_face_value,
				show_marks(row->marks).text);
		} else {
			fputs(",,,,,,,,,,,,,", stream);
		}
		fputs(is_wide ? "," : "", stream);
		csv_bytes(stream, key ? key : "");
		fputs("\r\n", stream);
	}
}

static void write_comparison(const struct comparison *comparison, FILE *stream)
{
	bool is_wide = has_values(comparison->before) || has_values(comparison->after);
	fputs("region,status,event,unit,basis,old,new,change,low,high,p,runs_needed,verdict,face_value,marks", stream);
	fputs(is_wide ? ",key\r\n" : "\r\n", stream);
	FOR_EACH(pair, comparison->pairs) {
		write_pair(pair->name, NULL, pair, is_wide, stream);
		FOR_EACH(group, pair->groups)
			write_pair(pair->name, group->name, group, is_wide, stream);
	}
	FOR_EACH(function, comparison->sampled)
		write_pair(function->name, NULL, function, is_wide, stream);
}

void write_csv(const struct report *report, FILE *stream)
{
	if (report->comparison)
		write_comparison(report->comparison, stream);
	else
		write_profile(report, stream);
}

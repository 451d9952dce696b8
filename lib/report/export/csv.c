#include "report/export/csv.h"

#include "base/text.h"
#include "metric/derived.h"
#include "metric/models.h"
#include "metric/topdown.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"

// A spreadsheet would run text that starts like a formula, so that gets an apostrophe.
void csv_text(FILE *stream, const char *text)
{
	SCOPED(free) char *valid = text_as_utf8(text);
	bool like_formula = *valid && strchr("=+-@\t\r", *valid), quoted = like_formula || strpbrk(valid, ",\"\r\n");
	text_replace(&valid, "\"", "\"\"");
	fprintf(stream, "%s%s%s%s", quoted ? "\"" : "", like_formula ? "'" : "", valid, quoted ? "\"" : "");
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

// `thread` is NULL for the sum over all.
static void write_figure(FILE *stream, const struct region_result *region, const struct thread_result *thread,
			 const char *event, const char *unit, const struct figure *figure, double mean)
{
	csv_text(stream, region->name);
	fprintf(stream, ",%s", status_names[region->status]);
	if (thread)
		WRITE_NUMBERS(stream, thread->tid, thread->calls, thread->outermost, NAN, NAN, NAN);
	else
		WRITE_NUMBERS(stream, NAN, region->calls, region->outermost, region->unwound, region->unfinished,
			      region->migrated);
	write_event(stream, event, unit);
	WRITE_NUMBERS(stream, figure->total, figure->self, mean, figure->min, figure->p50, figure->p99, figure->max);
	fprintf(stream, ",%s\r\n", show_marks(figure->marks).text);
}

static struct figure only_totals(double total, double self, unsigned marks)
{
	return (struct figure){
		.total = total, .self = self, .min = NAN, .p50 = NAN, .p99 = NAN, .max = NAN, .marks = marks
	};
}

static void write_derived(const struct profile *profile, const struct region_result *region, FILE *stream)
{
	struct breakdown breakdown;
	SCOPED(array_free) struct derived *all = derived_of(profile, region);
	FOR_EACH(derived, all) {
		struct figure figure = only_totals(derived->value, NAN, derived->marks);
		write_figure(stream, region, NULL, derived->key, derived->is_share ? "share" : "ratio", &figure, NAN);
	}
	if (!breakdown_of(profile, region, -1, &breakdown))
		return;
	SCOPED(free) char *absence = breakdown_absence(&breakdown);
	if (absence) {
		SCOPED(free) char *line = text_format("top-down: %s", absence);
		struct figure figure = only_totals(NAN, NAN, breakdown.marks);
		write_figure(stream, region, NULL, line, "share", &figure, NAN);
	}
	for (size_t node = 0; node < NODE_COUNT; node++) {
		struct figure figure = only_totals(breakdown.shares[node], NAN, breakdown.marks);
		if (!isnan(figure.total))
			write_figure(stream, region, NULL, topdown_nodes[node].key, "share", &figure, NAN);
	}
}

static void write_profile(const struct profile *profile, FILE *stream)
{
	fputs("region,status,thread,calls,outermost,unwound,unfinished,migrated,event,unit,total,self,mean,min,p50,p99,"
	      "max,marks\r\n",
	      stream);
	FOR_EACH(region, profile->regions) {
		for (size_t i = 0; i < arrlenu(profile->events); i++) {
			const struct profile_event *event = &profile->events[i];
			write_figure(stream, region, NULL, event->key, event->unit, &region->figures[i],
				     figure_mean(region, &region->figures[i]));
			FOR_EACH(thread, region->threads) {
				struct figure figure =
					only_totals(thread->totals[i], thread->selves[i], region->figures[i].marks);
				write_figure(stream, region, thread, event->key, event->unit, &figure,
					     figure.total / thread->outermost);
			}
		}
		write_derived(profile, region, stream);
	}
}

static void write_comparison(const struct comparison *comparison, FILE *stream)
{
	fputs("region,status,event,unit,basis,old,new,change,low,high,p,runs_needed,verdict,face_value,marks\r\n",
	      stream);
	FOR_EACH(pair, comparison->pairs) {
		if (!pair->rows) {
			csv_text(stream, pair->name);
			fprintf(stream, ",%s,,,,,,,,,,,,,\r\n", pair_absence(pair));
		}
		FOR_EACH(row, pair->rows) {
			const struct change *change = &row->change;
			csv_text(stream, pair->name);
			fputs(",paired", stream);
			write_event(stream, row->event, row->unit);
			fprintf(stream, ",%s", basis_names[row->basis]);
			WRITE_NUMBERS(stream, change->before, change->after, change->estimate, change->low,
				      change->high, change->p, row->runs_needed);
			fprintf(stream, ",%s,%d,%s\r\n", verdict_names[row->verdict], change->at_face_value,
				show_marks(row->marks).text);
		}
	}
}

void write_csv(const struct report *report, FILE *stream)
{
	if (report->comparison)
		write_comparison(report->comparison, stream);
	else
		write_profile(report->profile, stream);
}

#include "report/export/trackers.h"

#include "base/text.h"
#include "profile/json_output.h"
#include "profile/median.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"

// Fields end at white space, and benchstat takes a final "-N" for a number of CPUs.
static void write_field(FILE *stream, const char *text)
{
	SCOPED(free) char *valid = text_as_utf8(text);
	for (const char *at = valid; *at; at++) {
		unsigned char byte = (unsigned char)*at;
		bool starts_suffix = byte == '-' && at[1] && !at[1 + strspn(at + 1, "0123456789")];
		if (byte <= ' ' || byte >= 0x7f || byte == '%' || starts_suffix)
			fprintf(stream, "%%%02X", byte);
		else
			fputc(byte, stream);
	}
}

// A distorted figure must not join the history of the true one, so it goes by another name.
static const char *distortion_prefix(unsigned marks)
{
	return marks & MARK_DISTORTED ? "distorted-" : "";
}

static void write_benchstat_line(const struct profile *profile, const char *name, const struct region_result *region,
				 size_t run, FILE *stream)
{
	double calls = run < arrlenu(region->call_runs) ? region->call_runs[run] : region->calls;
	if (!(calls >= 1))
		return;
	fputs("BenchmarkRegion/", stream);
	write_field(stream, name);
	fprintf(stream, " %.0f", calls);
	for (size_t i = 0; i < arrlenu(profile->events); i++) {
		const struct figure *figure = &region->figures[i];
		double total = run < arrlenu(figure->runs) ? figure->runs[run] : figure->total;
		if (isnan(total) || !event_is_shown(profile, i))
			continue;
		fprintf(stream, " %s %s", show_plain(total / calls).text, distortion_prefix(figure->marks));
		if (i)
			write_field(stream, profile->events[i].key);
		fprintf(stream, "%s%s/op", i && text_equal(profile->events[i].unit, "ns") ? "-" : "",
			text_equal(profile->events[i].unit, "ns") ? "ns" : "");
	}
	fputc('\n', stream);
}

static void write_benchstat_region(const struct profile *profile, const char *name, const struct region_result *region,
				   FILE *stream)
{
	for (size_t run = 0; region && run < GREATER(arrlenu(region->figures->runs), (size_t)1); run++)
		write_benchstat_line(profile, name, region, run, stream);
}

void write_benchstat(const struct report *report, FILE *stream)
{
	const struct comparison *comparison = report->comparison;
	if (!comparison) {
		FOR_EACH(region, report->profile->regions)
			write_benchstat_region(report->profile, region->name, region, stream);
		return;
	}
	fputs("side: old\n", stream);
	FOR_EACH(pair, comparison->pairs)
		write_benchstat_region(comparison->before, pair->name, pair->before, stream);
	fputs("\nside: new\n", stream);
	FOR_EACH(pair, comparison->pairs)
		write_benchstat_region(comparison->after, pair->name, pair->after, stream);
}

struct measure {
	const char *name, *unit;
	double value, low, high;
	unsigned marks;
};

// Calls, and the total of each event. The bounds are the median's interval, or with few runs their range.
static struct measure *measures_of(const struct profile *profile, const struct region_result *region)
{
	struct measure *measures = NULL;
	for (size_t i = 0; i <= arrlenu(profile->events) && region->status == STATUS_MEASURED; i++) {
		bool is_calls = i == arrlenu(profile->events);
		SCOPED(array_free)
		double *samples = run_values_of(region, is_calls ? 0 : i, is_calls ? BASIS_CALLS : BASIS_TOTAL);
		SCOPED(array_free) double *sorted = sorted_known(samples);
		if (!sorted || (!is_calls && !event_is_shown(profile, i)))
			continue;
		struct measure measure = { is_calls ? "calls" : profile->events[i].key,
					   is_calls ? "count" : profile->events[i].unit,
					   median_of_sorted(sorted),
					   *sorted,
					   arrlast(sorted),
					   is_calls ? 0 : region->figures[i].marks };
		median_interval(sorted, 1, &measure.low, &measure.high);
		arrput(measures, measure);
	}
	return measures;
}

static void dump(json_t *document, FILE *stream)
{
	json_dumpf(document, stream, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
	fputc('\n', stream);
	json_decref(document);
}

void write_bencher(const struct report *report, FILE *stream)
{
	json_t *document = json_object();
	FOR_EACH(region, report->profile->regions) {
		SCOPED(array_free) struct measure *measures = measures_of(report->profile, region);
		json_auto_t *object = json_object();
		FOR_EACH(measure, measures) {
			SCOPED(free) char *name = text_format("%s%s", distortion_prefix(measure->marks), measure->name);
			json_set_named(object, name,
				       json_pack("{sososo}", "value", json_from_number(measure->value), "lower_value",
						 json_from_number(measure->low), "upper_value",
						 json_from_number(measure->high)));
		}
		if (measures)
			json_set_named(document, region->name, json_incref(object));
	}
	dump(document, stream);
}

void write_github(const struct report *report, FILE *stream)
{
	json_t *document = json_array();
	FOR_EACH(region, report->profile->regions) {
		SCOPED(array_free) struct measure *measures = measures_of(report->profile, region);
		FOR_EACH(measure, measures) {
			SCOPED(free)
			char *name =
				text_format("%s %s%s", region->name, distortion_prefix(measure->marks), measure->name);
			SCOPED(free)
			char *range = text_format(
				"\u00b1 %s",
				show_plain(fmax(measure->high - measure->value, measure->value - measure->low)).text);
			SCOPED(free)
			char *extra = text_format("calls: %s, runs: %s%s%s", show_plain(region->calls).text,
						  show_plain(report->profile->run_count).text,
						  measure->marks ? ", marks: " : "", show_marks(measure->marks).text);
			json_array_append_new(document, json_pack("{sosososs ss}", "name", json_from_text(name), "unit",
								  json_from_text(measure->unit), "value",
								  json_from_number(measure->value), "range", range,
								  "extra", extra));
		}
	}
	dump(document, stream);
}

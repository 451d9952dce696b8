#include "report/export/junit.h"

#include "base/text.h"
#include "report/common/by_function.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"

// XML has no way to write most control characters, nor U+FFFE and U+FFFF.
static void write_text(FILE *stream, const char *text)
{
	SCOPED(free) char *printable = text_printable(text);
	text_replace(&printable, "\xef\xbf\xbe", "\\ufffe");
	text_replace(&printable, "\xef\xbf\xbf", "\\uffff");
	for (const char *at = printable; *at; at++) {
		const char *entity = *at == '<'	  ? "&lt;"
				     : *at == '>' ? "&gt;"
				     : *at == '&' ? "&amp;"
				     : *at == '"' ? "&quot;"
						  : NULL;
		if (entity)
			fputs(entity, stream);
		else
			fputc(*at, stream);
	}
}

struct test_case {
	const char *name;
	const char *limit; // Or NULL.
	double nanoseconds;
	const char *verdict; // "failure", "skipped" or NULL.
	const char *message;
	char **lines; // array
};

static void write_case(FILE *stream, struct test_case test)
{
	fprintf(stream, "    <testcase classname=\"perforate.%s\" name=\"", test.limit ? "gate" : "region");
	write_text(stream, test.name);
	if (test.limit) {
		fputs(": ", stream);
		write_text(stream, test.limit);
	}
	fprintf(stream, "\" time=\"%.6f\">", isnan(test.nanoseconds) ? 0 : test.nanoseconds / 1e9);
	if (test.verdict) {
		fprintf(stream, "<%s message=\"", test.verdict);
		write_text(stream, test.message);
		fputs("\"/>", stream);
	}
	fputs("<system-out>", stream);
	FOR_EACH(line, test.lines) {
		write_text(stream, *line);
		fputc('\n', stream);
	}
	fputs("</system-out></testcase>\n", stream);
	strings_free(test.lines);
}

static void write_region(FILE *stream, const struct profile *profile, const struct region_result *region)
{
	struct test_case test = { region->name,
				  NULL,
				  region->figures->total,
				  region->status ? "skipped" : NULL,
				  status_words(region->status),
				  NULL };
	arrput(test.lines, text_format("calls %s", show_count(region->calls).text));
	for (size_t i = 0; i < arrlenu(profile->events); i++)
		if (event_is_shown(profile, i))
			arrput(test.lines,
			       text_format("%s %s %s", profile->events[i].key,
					   show_value(region->figures[i].total, profile->events[i].unit).text,
					   show_marks(region->figures[i].marks).text));
	write_case(stream, test);
}

static void write_pair(FILE *stream, const struct region_pair *pair)
{
	struct test_case test = { pair->name,
				  NULL,
				  pair->after ? pair->after->figures->total : NAN,
				  pair->rows ? NULL : "skipped",
				  pair_absence(pair),
				  NULL };
	FOR_EACH(row, pair->rows) {
		SCOPED(free) char *title = row_title(row);
		arrput(test.lines,
		       text_format("%s %s to %s, %s, %s %s", title,
				   show_on_basis(row->change.before, row->unit, row->marks, row->basis).text,
				   show_on_basis(row->change.after, row->unit, row->marks, row->basis).text,
				   show_change(row->change.estimate, row->basis).text, show_verdict(row).text,
				   show_interval(&row->change, row->basis).text));
	}
	write_case(stream, test);
}

static bool is_skipped(const struct gate_result *gate)
{
	return gate->outcome == GATE_SKIPPED || gate->outcome == GATE_UNJUDGED;
}

static void write_gate(FILE *stream, const struct gate_result *gate)
{
	SCOPED(free) char *name = group_title(gate->region ? gate->region : "(no region)", gate->key);
	char *message = gate_describe(gate);
	const char *verdict = gate_failed(gate) ? "failure" : is_skipped(gate) ? "skipped" : NULL;
	struct test_case test = { name, gate->limit->text, NAN, verdict, message, NULL };
	arrput(test.lines, message);
	write_case(stream, test);
}

void write_junit(const struct report *report, FILE *stream)
{
	const struct region_pair *pairs = report->comparison ? report->comparison->pairs : NULL;
	const struct region_result *regions = report->comparison ? NULL : report->profile->regions;
	size_t failures = 0, skipped = 0, tests = arrlenu(pairs) + arrlenu(regions) + arrlenu(report->gates);
	FOR_EACH(gate, report->gates) {
		failures += gate_failed(gate);
		skipped += is_skipped(gate);
	}
	FOR_EACH(pair, pairs)
		skipped += !pair->rows;
	FOR_EACH(region, regions)
		skipped += region->status != STATUS_MEASURED;
	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n", stream);
	fprintf(stream,
		"  <testsuite name=\"perforate\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\">\n", tests,
		failures, skipped);
	FOR_EACH(gate, report->gates)
		write_gate(stream, gate);
	FOR_EACH(pair, pairs)
		write_pair(stream, pair);
	FOR_EACH(region, regions)
		write_region(stream, report->profile, region);
	SCOPED(free) char *counting = counting_remark(report->profile);
	if (counting) {
		fputs("    <system-out>", stream);
		write_text(stream, counting);
		fputs("</system-out>\n", stream);
	}
	fputs("  </testsuite>\n</testsuites>\n", stream);
}

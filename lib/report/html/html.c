#include "report/html/html.h"

#include "base/text.h"
#include "profile/jit_names.h"
#include "profile/json_output.h"
#include "profile/spelling.h"
#include "report/common/by_function.h"
#include "report/common/grid.h"
#include "report/common/order.h"
#include "report/common/remarks.h"
#include "report/html/code.h"
#include "report/html/region.h"
#include "report/html/values.h"
#include "report/samples/hot.h"

#include <signal.h>

// A listing takes tens of kilobytes.
enum { MOST_LISTINGS = 50 };

// Takes over `value`. Inside a script element only "<" means anything to HTML, and JSON has it only in strings.
static void write_value(const char *prefix, json_t *value, FILE *stream)
{
	SCOPED(free) char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
	json_decref(value);
	fputs(prefix, stream);
	for (const char *rest = text ? text : "null"; *rest;) {
		size_t length = strcspn(rest, "<");
		fwrite(rest, 1, length, stream);
		fputs(rest[length] ? "\\u003c" : "", stream);
		rest += length + (rest[length] != '\0');
	}
}

// NULL if the run ended well. The caller frees it.
static char *describe_failure(double status)
{
	static const int crashes[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS };
	static const char caution[] = "The figures may cover only a part of its work.";
	if (!(status > 0))
		return NULL;
	if (status <= 128 || status >= 128 + NSIG)
		return text_format("The run failed with exit status %.0f. %s", status, caution);
	int number = (int)status - 128;
	bool crashed = false;
	for (size_t i = 0; i < COUNT_OF(crashes); i++)
		crashed |= crashes[i] == number;
	return text_format("The run %s: exit status %.0f stands for signal %d (%s). %s",
			   crashed ? "crashed" : "was cut short", status, number, strsignal(number), caution);
}

static json_t *json_from_run(const struct profile *profile)
{
	SCOPED(free) char *command = strings_join(profile->command, " ");
	SCOPED(free) char *failure = describe_failure(profile->exit_status);
	return json_pack("{sososo sososo sososo sososo}", "command", page_text(command), "started",
			 page_text(profile->started), "cpu", page_text(profile->cpu), "kernel",
			 page_text(profile->kernel), "engine", page_text(profile->engine), "producer",
			 page_text(profile->producer), "elapsed", json_from_number(profile->elapsed), "runs",
			 json_from_number(profile->run_count), "ranks", json_from_number(profile->ranks), "failure",
			 page_text(failure), "trappingSites", page_texts(profile->trapping_sites), "notes",
			 page_texts(profile->notes));
}

static json_t *json_from_events(const struct profile *profile)
{
	json_t *list = json_array();
	FOR_EACH(event, profile->events)
		json_array_append_new(list, json_pack("{sososb}", "name", page_text(event->key), "unit",
						      page_text(event->unit ? event->unit : "count"), "hidden",
						      event->hidden));
	return list;
}

static json_t *json_from_gate(const struct gate_result *gate)
{
	SCOPED(free) char *message = gate_describe(gate);
	SCOPED(free) char *subject = gate->region ? group_title(gate->region, gate->key) : NULL;
	SCOPED(free) char *group = gate->key ? spell_for_people(gate->key) : NULL;
	SCOPED(free)
	char *row = gate->event ? text_format("%s%s", gate->event, basis_suffixes[gate->limit->basis]) : NULL;
	enum tone tone = gate_failed(gate) ? TONE_BAD : gate_needs_notice(gate) ? TONE_WARNING : TONE_DIM;
	return json_pack("{sosi sososo soso}", "message", page_text(message), "tone", tone, "subject",
			 page_text(subject), "region", page_text(gate->region), "group", page_text(group), "event",
			 page_text(gate->event), "row", page_text(row));
}

static json_t *json_from_gates(const struct gate_result *gates)
{
	if (!gates)
		return json_null();
	json_t *list = json_array();
	FOR_EACH(gate, gates)
		json_array_append_new(list, json_from_gate(gate));
	SCOPED(free) char *summary = gates_summary(gates);
	return json_pack("{soso}", "summary", page_text(summary), "results", list);
}

static json_t *json_from_tree(const struct profile *profile)
{
	json_t *list = json_array();
	FOR_EACH(node, profile->tree)
		json_array_append_new(list,
				      json_pack("{sososososo}", "name", page_text(node->region), "parent",
						json_from_number(node->parent), "calls", json_from_number(node->calls),
						"totals", page_numbers(node->totals, arrlenu(node->totals)), "selves",
						page_numbers(node->selves, arrlenu(node->selves))));
	return list;
}

static json_t *json_from_samples(const struct samples *samples)
{
	if (!samples)
		return json_null();
	json_t *functions = json_array(), *stacks = json_array();
	FOR_EACH(function, samples->functions)
		json_array_append_new(functions, json_pack("{sosbsososo}", "name", page_text(function->name), "isSpec",
							   !function->is_no_spec, "file",
							   page_text(function->file ? path_base(function->file) : ""),
							   "self", json_from_number(function->self), "total",
							   json_from_number(function->total)));
	FOR_EACH(stack, samples->stacks) {
		json_t *frames = json_array();
		FOR_EACH(frame, stack->frames)
			json_array_append_new(frames, json_integer(*frame));
		json_array_append_new(stacks, json_pack("[oo]", json_from_number(stack->count), frames));
	}
	SCOPED(strings_free) char **doubts = sampling_warnings(samples);
	char *remark = slow_calls_remark(samples);
	if (remark)
		INSERT(doubts, 0, remark);
	FOR_EACH(function, samples->functions)
		if (lacks_perf_map(function))
			strings_add_once(&doubts, "Some code has no file. " PERF_MAP_ADVICE);
	return json_pack("{sbsoso sososososo}", "inKernel", samples->in_kernel, "doubts", page_texts(doubts), "regions",
			 page_texts(samples->regions), "method", page_text(samples->method), "frequency",
			 json_from_number(samples->frequency), "count", json_from_number(samples->count), "functions",
			 functions, "stacks", stacks);
}

static json_t *json_from_remarks(const struct report *report)
{
	SCOPED(strings_free) char **remarks = report->comparison ? comparison_remarks(report->comparison) : NULL;
	char *counting = report->comparison ? NULL : counting_remark(report->profile);
	if (!report->comparison && profile_has_benchmarks(report->profile))
		arrput(remarks, text_copy(BENCHMARKS_REMARK));
	if (counting)
		arrput(remarks, counting);
	return page_texts(remarks);
}

// Those of the run's notices that are not among its notes.
static json_t *json_from_notices(const struct report *report)
{
	json_t *list = json_array();
	FOR_EACH(notice, report->notices)
		if (!strings_contain(report->profile->notes, *notice) &&
		    !(report->comparison && strings_contain(report->comparison->before->notes, *notice)))
			json_array_append_new(list, page_text(*notice));
	return list;
}

// The groups of a pair follow it in "pairs", and their new sides follow its own in "regions".
static void write_groups(const struct report *report, const struct region_pair *pair, bool as_regions, FILE *stream)
{
	FOR_EACH(group, pair->groups) {
		SCOPED(free) char *title = group_title(pair->name, group->name);
		json_t *object = !as_regions	? page_pair(report, group)
				 : group->after ? page_region(report, group->after, group)
						: json_null();
		if (json_is_object(object))
			json_object_set_new(object, "name", page_text(title));
		write_value(",\n", object, stream);
	}
}

// One by one, so that memory stays small.
static void write_regions(const struct report *report, FILE *stream)
{
	const struct region_pair *pairs = report->comparison ? report->comparison->pairs : NULL;
	SCOPED(array_free) const struct region_result **regions = pairs ? NULL : regions_in_order(report);
	size_t listings = 0;
	fputs(",\n\"regions\":[", stream);
	for (size_t i = 0; i < (pairs ? arrlenu(pairs) : arrlenu(regions)); i++) {
		const struct region_result *region = pairs ? pairs[i].after : regions[i];
		json_t *object = region ? page_region(report, region, pairs ? &pairs[i] : NULL) : json_null();
		if (region && region->functions)
			page_add_code(object, report, region, ++listings <= MOST_LISTINGS);
		write_value(i ? ",\n" : "\n", object, stream);
		if (pairs)
			write_groups(report, &pairs[i], true, stream);
	}
	const struct region_pair *sampled = report->comparison ? report->comparison->sampled : NULL;
	FOR_EACH(function, sampled)
		write_value(pairs || function != sampled ? ",\n" : "\n", json_null(), stream);
	fputs("],\n\"pairs\":[", stream);
	FOR_EACH(pair, pairs) {
		write_value(pair == pairs ? "\n" : ",\n", page_pair(report, pair), stream);
		write_groups(report, pair, false, stream);
	}
	FOR_EACH(function, sampled)
		write_value(pairs || function != sampled ? ",\n" : "\n", page_pair(report, function), stream);
	fputc(']', stream);
}

void write_html(const struct report *report, FILE *stream)
{
	const struct profile *profile = report->profile;
	fputs((const char *)page_start, stream);
	write_value("{\"run\":", json_from_run(profile), stream);
	write_value(",\n\"oldRun\":", report->comparison ? json_from_run(report->comparison->before) : json_null(),
		    stream);
	write_value(",\n\"events\":", json_from_events(profile), stream);
	write_value(",\n\"leading\":", json_integer((json_int_t)leading_event(profile)), stream);
	write_value(",\n\"remarks\":", json_from_remarks(report), stream);
	write_value(",\n\"notices\":", json_from_notices(report), stream);
	write_value(",\n\"gates\":", json_from_gates(report->gates), stream);
	write_value(",\n\"tree\":", json_from_tree(profile), stream);
	write_value(",\n\"samples\":", json_from_samples(profile->samples), stream);
	write_regions(report, stream);
	fputs("}\n", stream);
	fputs((const char *)page_end, stream);
}

#include "series.h"

#include "arch/translate.h"
#include "base/clock.h"
#include "base/text.h"
#include "commands.h"
#include "front.h"
#include "limit_checks.h"
#include "measure/blank_profile.h"
#include "status.h"
#include "terminal.h"

#include "measure/interrupts.h"
#include "profile/runs.h"
#include "profile/slowest.h"
#include "report/calls/each.h"
#include "report/common/order.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t pass_count(const struct series *series)
{
	return series->options->counting.has_passes
		       ? GREATER(counter_plan_core_groups(series->counting->plan), (size_t)1)
		       : 1;
}

static void explain_plan(const struct series *series)
{
	const struct counting *counting = series->counting;
	const struct counter_plan *plan = counting->plan;
	size_t groups = counter_plan_core_groups(plan);
	if (counting->list.translates && !series->options->counting.events)
		return;
	if (plan->refusal && arrlen(counting->list.events))
		say_notice("measuring calls and time only, as counters are %s; %s%s", plan->refusal->message,
			   plan->refusal->hint, arch_can_translate() ? "; --count needs none" : "");
	else if (!counting->list.cores.count && !counting->list.replaces_default)
		say_notice("no hardware counters (PMU) here%s", arch_can_translate()
									? "; --count counts instructions without them"
									: ": counting time and software events");
	else if (!counting->list.cores.count && arrlen(counting->list.events) && !plan->countable[0])
		say_notice("no hardware counters (PMU) here: hardware events are unavailable");
	if (series->options->counting.in_software && !counting->list.translates)
		say_notice("on %s, --count uses the CPU's counter, and has no counts by function", arch.name);
	FOR_EACH(note, plan->notes)
		say_notice("%s", *note);
	// With the default events, the table says which were scaled.
	if (groups > 1 && !series->options->counting.has_passes && !counter_plan_pinned(plan))
		say_notice("the events need %zu groups, which take turns and are scaled; --passes counts them exactly",
			   groups);
	if (plan->only_core && !series->options->counting.cpus)
		say_notice("the events exist on %s cores only, so the program runs there", plan->only_core->name);
}

// Each once, without its region. A VALUE has no colon.
static char **value_names(const struct value_options *values)
{
	char **names = NULL;
	FOR_EACH(option, values->options) {
		const char *colon = strrchr(option->text, ':'), *value = colon ? colon + 1 : option->text;
		SCOPED(free) char *name = text_trimmed(value, strlen(value));
		strings_add_once(&names, name);
	}
	return names;
}

static struct error *check_values(const struct options *options)
{
	static const char *const names[] = { [VALUE_BY] = "by", [VALUE_PER] = "per", [VALUE_SHOW] = "show" };
	const struct value_options *values = &options->measure.values;
	bool is_given[COUNT_OF(names)] = { false };
	FOR_EACH(option, values->options)
		is_given[option->role] = true;
	if ((values->options || values->slowest) && !options->measure.specs)
		return error_hint(error_new("--%s is about the calls of a region, and there is no region",
					    values->options ? names[values->options->role] : "slowest"),
				  "name one with -r; `perforate hot` finds the functions that take the time");
	if (is_given[VALUE_SHOW] && !values->slowest && !options->each && !options->timeline)
		return error_hint(error_new("--show is for single calls, and none would be shown"),
				  "add --slowest N, --each or --timeline FILE, or group the calls with --by");
	FOR_EACH(limit, options->limits)
		if (limit->basis == BASIS_PER_UNIT && !is_given[VALUE_PER] && !options->benchmarks)
			return error_hint(
				error_new("the limit '%s' is per unit, and nothing says what a unit is", limit->text),
				"add --per VALUE, as in --per size");
	return NULL;
}

static struct error *check_benchmarks(const struct options *options)
{
	const struct measure_options *measure = &options->measure;
	if (measure->specs || measure->values.options || measure->values.slowest || measure->skip ||
	    measure->per_thread || measure->pids || options->each || options->timeline)
		return error_hint(error_new("--benchmarks starts a suite, and chooses its own regions and values"),
				  "leave out -r, -p, --by, --per, --show, --slowest, --skip, --each, --per-thread and "
				  "--timeline; the suite's own options choose among its benchmarks");
	FOR_EACH(limit, options->limits)
		if (basis_is_of_one_call(limit->basis))
			return error_hint(
				error_new("the limit '%s' cannot be judged: single iterations are not measured",
					  limit->text),
				"leave out %s", basis_suffixes[limit->basis]);
	return NULL;
}

struct error *series_init(struct series *series, const struct options *options)
{
	*series = (struct series){ .options = options };
	if (options->benchmarks)
		TRY(check_benchmarks(options));
	TRY(check_values(options));
	TRY(counting_create(&options->counting, &series->counting));
	series->events = profile_for_plan(series->counting->plan);
	series->value_names = value_names(&options->measure.values);
	if (options->sort_key)
		TRY(report_sort(series->events, options->sort_key, false));
	counting_describe(series->counting, series->events);
	if (!options->benchmarks)
		TRY(limits_check_regions(options->limits, series->events, &options->measure));
	return gates_check_runs(options->limits, series->events, arrlenu(options->measure.specs), options->repeat);
}

void series_release(struct series *series)
{
	for (size_t i = 0; i < COUNT_OF(series->sides); i++) {
		FOR_EACH(run, series->sides[i].runs)
			profile_destroy(*run);
		arrfree(series->sides[i].runs);
		measurer_destroy(series->sides[i].measurer);
		round_probes_release(&series->sides[i].probes);
	}
	rounds_release(&series->rounds);
	strings_free(series->value_names);
	profile_destroy(series->events);
	counting_destroy(series->counting);
}

static void on_notice(void *context, const char *text)
{
	(void)context;
	say_notice("%s", text);
}

static void on_load(void *context, const struct binary *bin)
{
	(void)context;
	say_step("loaded %s", bin->path);
}

static struct each each_of(const struct series *series)
{
	return (struct each){ series->each, series->events, series->value_names, series->each_as_csv };
}

static void on_start(void *context)
{
	struct series *series = context;
	if (series->is_explained)
		return;
	series->is_explained = true;
	explain_plan(series);
	if (series->each)
		each_write_header(each_of(series));
}

static void on_call(void *context, const char *region, const struct ended_call *call)
{
	struct series *series = context;
	if (series->each)
		each_write_call(each_of(series), region, call);
	if (series->rounds.harness)
		rounds_add(&series->rounds, region, call);
	if (series->timeline.stream)
		timeline_add(&series->timeline, region, call);
}

static void on_progress(void *context, const struct progress_report *progress)
{
	(void)context;
	status_show(progress);
}

// Several runs have a bar instead.
static bool shows_status(const struct series *series)
{
	const struct options *options = series->options;
	return !options->quiet && options->command != COMMAND_COMPARE &&
	       options->warm_up + options->repeat * pass_count(series) == 1 && status_is_possible();
}

struct error *series_add_side(struct series *series, char *const *command)
{
	struct measure_options options = series->options->measure;
	struct round_probes *probes = &series->sides[series->side_count].probes;
	options.command = command;
	options.prefers_fixed_addresses = series->options->counting.in_software;
	options.wants_calls_at_once = series->options->each;
	options.plan = series->counting->plan;
	options.cpus = series->counting->pins ? &series->counting->cpus : NULL;
	if (series->options->benchmarks) {
		TRY(round_probes_find(&options, probes));
		if (probes->warning && !series->side_count)
			say_notice("%s", probes->warning);
		options.specs = probes->specs;
		options.delimiter = NULL;
		options.values.options = probes->values;
		options.may_lack_regions = options.ignore_missing = false;
	}
	options.listener = (struct measure_listener){
		on_notice,
		series->options->verbose ? on_load : NULL,
		on_start,
		series->options->each || series->options->timeline || probes->harness ? on_call : NULL,
		shows_status(series) ? on_progress : NULL,
		series
	};
	TRY(measurer_create(&options, &series->sides[series->side_count].measurer));
	series->side_count++;
	return NULL;
}

static struct error *prepare(const char *command)
{
	pid_t pid;
	int status = 0,
	    errnum = posix_spawn(&pid, "/bin/sh", NULL, NULL, (char *[]){ "sh", "-c", (char *)command, NULL }, environ);
	if (errnum)
		return error_from_errno(errnum, "cannot start the --prepare command");
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		kill(pid, interrupts_ending_signal());
	if (!status || interrupts_ending_signal())
		return NULL;
	return error_hint(error_new("the --prepare command failed with status %d: %s",
				    WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), command),
			  "if that is harmless, end it with '|| true'");
}

// The events of the core group that a pass opens, as indices into a profile's.
static size_t *events_of_pass(const struct counter_plan *plan, size_t pass)
{
	size_t *events = NULL, seen = 0;
	FOR_EACH(group, plan->groups) {
		if (!group->on_core || ++seen != pass)
			continue;
		FOR_EACH(member, group->members)
			arrput(events, *member + 1);
	}
	return events;
}

struct progress {
	uint64_t done, total, began;
	off_t input_start; // Of a stdin that can be read again, or -1.
	int status;
	bool over;
};

static struct error *measure_benchmarks(struct series *series, struct side *side, struct run_request request,
					struct measurement *out)
{
	const struct harness *harness = side->probes.harness;
	rounds_release(&series->rounds);
	series->rounds = (struct rounds){ .harness = harness, .event_count = arrlenu(series->events->events) };
	struct error *err = measurer_run(side->measurer, request, out);
	// What is missing is none of the user's own choosing, so the usual advice would not help.
	if (err && text_starts(err->message, "--show"))
		return error_hint(error_context(err, "--benchmarks"), "%s", harness->build_advice);
	if (!err && out->profile)
		rounds_to_regions(&series->rounds, out->profile);
	return err;
}

static struct error *run_once(struct series *series, struct side *side, struct run_request request,
			      struct progress *progress, struct profile **out)
{
	struct measurement measurement;
	if (series->options->prepare && !interrupts_ending_signal())
		TRY(prepare(series->options->prepare));
	if (interrupts_ending_signal()) {
		struct error *err = error_new("interrupted before run %ju of %ju", (uintmax_t)progress->done + 1,
					      (uintmax_t)progress->total);
		err->kind = ERROR_INTERRUPTED;
		return err;
	}
	if (progress->done && progress->input_start >= 0)
		lseek(STDIN_FILENO, progress->input_start, SEEK_SET);
	if (!series->each)
		show_progress(progress->done, progress->total, progress->began);
	TRY(side->probes.harness ? measure_benchmarks(series, side, request, &measurement)
				 : measurer_run(side->measurer, request, &measurement));
	progress->done++;
	series->was_interrupted = measurement.interruption;
	progress->status = measurement.exit_status;
	if (!progress->status && measurement.interruption && progress->done < progress->total)
		progress->status = 128 + measurement.interruption;
	progress->over = progress->status;
	*out = measurement.profile;
	return NULL;
}

// A run that failed is kept only if there is no other, since it would spoil the medians.
static struct error *run_passes(struct series *series, struct side *side, bool is_warm_up, struct progress *progress)
{
	SCOPED(profile_destroy) struct profile *whole = NULL;
	size_t passes = is_warm_up ? 1 : pass_count(series);
	for (size_t pass = 1; pass <= passes && !progress->over; pass++) {
		SCOPED(profile_destroy) struct profile *part = NULL;
		TRY(run_once(series, side,
			     (struct run_request){ .pass = passes > 1 ? pass : 0, .is_warm_up = is_warm_up }, progress,
			     &part));
		SCOPED(array_free) size_t *events = events_of_pass(series->counting->plan, pass);
		SCOPED(free) char *origin = text_format("pass %zu", pass);
		if (passes > 1 && part)
			profile_name_slow_calls(part, origin);
		if (!whole)
			whole = TAKE(part);
		else if (!progress->over)
			profile_add_pass(whole, part, events);
	}
	if (progress->over && side->runs)
		arrlast(side->runs)->exit_status = progress->status;
	else if (whole && (progress->over || !is_warm_up))
		arrput(side->runs, TAKE(whole));
	return NULL;
}

static off_t check_input(const struct series *series, uint64_t runs)
{
	struct stat status;
	if (runs < 2 || series->options->measure.input || fstat(STDIN_FILENO, &status) != 0)
		return -1;
	if (S_ISFIFO(status.st_mode))
		say_notice("stdin is a pipe, which only the first run can read; --input FILE gives each run the same");
	return S_ISREG(status.st_mode) ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
}

// A region that only one of two builds has is new or has vanished, which is no error.
static bool report_missing(struct series *series)
{
	bool any = false;
	for (size_t i = 0; i < arrlenu(measurer_regions(series->sides->measurer)->requests); i++) {
		bool found = false;
		for (size_t side = 0; side < series->side_count; side++)
			found |= measurer_regions(series->sides[side].measurer)->requests[i].found;
		SCOPED(error_free) struct error *err = found ? NULL : measurer_explain(series->sides->measurer, i);
		if (err && series->options->measure.ignore_missing)
			say_notice("%s", err->message);
		else if (err)
			say_error(err);
		any |= !found;
	}
	return any && !series->options->measure.ignore_missing;
}

static bool report_missing_values(struct series *series)
{
	for (size_t side = 0; side < series->side_count; side++) {
		SCOPED(error_free) struct error *err = measurer_check_values(series->sides[side].measurer);
		if (err) {
			say_error(err);
			return true;
		}
	}
	return false;
}

// After a run that failed, its status tells more.
static bool report_missing_benchmarks(const struct series *series, int status)
{
	for (const struct side *side = series->sides; !status && side < series->sides + series->side_count; side++) {
		if (!side->runs || arrlen(arrlast(side->runs)->regions))
			continue;
		SCOPED(error_free)
		struct error *err = error_hint(error_new("no benchmark was seen to run"),
					       "check the suite's filter; %s", side->probes.harness->build_advice);
		say_error(err);
		return true;
	}
	return false;
}

// The sides swap places in each round, so that neither always runs in the other's wake.
struct error *series_run(struct series *series, int *status)
{
	const struct options *options = series->options;
	struct progress progress = { .total = (options->warm_up + options->repeat * pass_count(series)) *
					      series->side_count,
				     .began = clock_now() };
	struct error *err = NULL;
	interrupts_defer(options->measure.pids);
	if (options->measure.pids)
		TRY(front_fork_tracer(options->measure.pids));
	progress.input_start = check_input(series, progress.total);
	for (uint64_t round = 0; round < options->warm_up + options->repeat && !err && !progress.over; round++)
		for (size_t i = 0; i < series->side_count && !err && !progress.over; i++)
			err = run_passes(series, &series->sides[(i + round) % series->side_count],
					 round < options->warm_up, &progress);
	show_progress(0, 0, 0);
	if (err && !series->sides[series->side_count - 1].runs)
		return err;
	if (err)
		say_error(err);
	else if (progress.over && progress.total > 1)
		say_notice("run %ju of %ju ended with status %d, so it was the last", (uintmax_t)progress.done,
			   (uintmax_t)progress.total, progress.status);
	if (err)
		progress.status = err->kind == ERROR_INTERRUPTED ? 128 + interrupts_ending_signal() : STATUS_FAILED;
	bool lacks = options->benchmarks ? report_missing_benchmarks(series, progress.status)
					 : report_missing(series) || (!err && report_missing_values(series));
	*status = lacks ? STATUS_FAILED : progress.status;
	error_free(err);
	return NULL;
}

// Only a program in which regions were looked for has its symbols at hand.
static const struct harness *harness_in(const struct side *side)
{
	const struct region_set *regions = measurer_regions(side->measurer);
	struct site_plan **plans = regions->requests ? region_set_plans(regions) : NULL;
	FOR_EACH(plan, plans)
		if ((*plan)->is_program)
			return harness_of((*plan)->binary);
	return NULL;
}

struct profile *series_result(struct series *series, size_t side)
{
	struct profile **runs = series->sides[side].runs;
	if (!runs)
		return NULL;
	if (arrlen(runs) > 1)
		profile_combine_runs(runs);
	counting_describe(series->counting, arrlast(runs));
	arrlast(runs)->caches = series->options->measure.caches;
	const struct harness *harness = harness_in(&series->sides[side]);
	arrlast(runs)->harness = harness ? text_copy(harness->title) : NULL;
	return arrlast(runs);
}

// perforate PROGRAM, and perforate -p PID.
#include "commands.h"
#include "front.h"
#include "outputs.h"
#include "plan.h"
#include "series.h"
#include "terminal.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "measure/interrupts.h"
#include "profile/caches.h"
#include "profile/read.h"

enum { USUAL_TIMELINE_MEGABYTES = 256 };

struct error *check_target(const struct options *options, const char *example)
{
	const struct measure_options *measure = &options->measure;
	bool shapes_runs = options->repeat > 1 || options->warm_up || options->counting.has_passes ||
			   options->prepare || measure->input || options->counting.cpus || measure->fixed_addresses;
	if (measure->pids && options->operand_count)
		return error_hint(error_new("both a process (-p) and a program (%s) were given", *options->operands),
				  "give one of them");
	if (!measure->pids && !options->operand_count && (!options->dry_run || measure->specs))
		return error_hint(error_new("no program was given"), "write it after the options, as in: %s", example);
	if (measure->pids && shapes_runs)
		return error_hint(error_new("a running process cannot be started again or differently"),
				  "with -p, leave out -n, --warmup, --passes, --prepare, --input, --cpu and --no-aslr");
	if (measure->with_children && !measure->pids)
		return error_hint(
			error_new("--children is for a running process"),
			"use it with -p PID; the children of a program that perforate starts are always measured");
	if (measure->duration > 0 && !measure->pids)
		return error_hint(error_new("--duration is for a running process"),
				  "use it with -p PID, or start perforate with `timeout`");
	return NULL;
}

static struct error *check_options(const struct options *options)
{
	const struct measure_options *measure = &options->measure;
	TRY(check_target(options, "perforate -r main ./prog"));
	if (options->benchmarks && !options->operand_count && !measure->pids)
		return error_hint(error_new("no suite was given"), "write it as in: perforate --benchmarks ./suite");
	if (measure->skip && !measure->specs)
		return error_hint(error_new("--skip drops a region's first calls, and there is no region"),
				  "name one with -r, or use --warmup");
	if (options->timeline_limit && !options->timeline)
		return error_hint(error_new("--timeline-limit is for a timeline, and there is none"),
				  "add --timeline FILE");
	return options->baseline ? NULL : refuse_relative_limits(options);
}

static struct error *dry_run(struct series *series)
{
	struct measurement measurement;
	if (series->options->measure.pids) {
		interrupts_defer(true);
		TRY(front_fork_tracer(series->options->measure.pids));
	}
	if (series->side_count) {
		TRY(measurer_run(series->sides->measurer, (struct run_request){ .dry = true }, &measurement));
		bool jumps = text_equal(measurement.profile->engine, "patch");
		FOR_EACH(reason, measurement.profile->trapping_sites)
			printf("Sites that trap: %s\n", *reason);
		profile_destroy(measurement.profile);
		print_sites(measurer_regions(series->sides->measurer), jumps);
	}
	print_counter_plan(series->counting, series->options->counting.has_passes);
	return NULL;
}

static struct error *open_timeline(struct series *series, struct output **out)
{
	const struct options *options = series->options;
	SCOPED(free) char *path = expand_path(options->timeline);
	TRY(output_open(path, out));
	series->timeline = (struct timeline){
		.stream = output_stream(*out),
		.events = series->events,
		.limit = (options->timeline_limit ? options->timeline_limit : USUAL_TIMELINE_MEGABYTES) * 1000000
	};
	timeline_begin(&series->timeline, clock_now());
	return NULL;
}

// A timeline that cannot be saved does not cost the profile.
static void save_timeline(struct series *series, struct output *output, int *status)
{
	SCOPED(free) char *loss = timeline_end(&series->timeline);
	SCOPED(error_free) struct error *err = output_commit(output);
	if (loss)
		say_notice("%s; --timeline-limit raises it", loss);
	if (err) {
		say_error(err);
		*status = STATUS_FAILED;
	}
}

static struct error *load_baseline(const struct series *series, struct profile **out)
{
	const struct options *options = series->options;
	SCOPED(free) char *path = expand_path(options->baseline);
	struct error *err = profile_load(path, out);
	if (!err)
		err = caches_check_alike(&(*out)->caches, &options->measure.caches);
	if (!err)
		err = gates_check_baseline(options->limits, series->events, *out);
	return err ? error_context(err, "--baseline") : NULL;
}

static struct error *measure(struct series *series, const struct options *options, int *status)
{
	SCOPED(outputs_close) struct outputs *outputs = NULL;
	SCOPED(output_close) struct output *timeline = NULL;
	SCOPED(output_close) struct output *rows = NULL;
	SCOPED(profile_destroy) struct profile *baseline = NULL;
	TRY(series_init(series, options));
	if (options->baseline)
		TRY(load_baseline(series, &baseline));
	if (options->operand_count || options->measure.pids)
		TRY(series_add_side(series, options->operand_count ? options->operands : NULL));
	if (options->dry_run)
		return dry_run(series);
	TRY(outputs_open(options, stderr, &outputs));
	if (options->each) {
		FILE *csv = outputs_take_csv(outputs);
		if (!csv) {
			TRY(output_open("/dev/stderr", &rows));
			setvbuf(output_stream(rows), NULL, _IOLBF, 0);
		}
		series->each = csv ? csv : output_stream(rows);
		series->each_as_csv = csv;
	}
	if (options->timeline)
		TRY(open_timeline(series, &timeline));
	TRY(series_run(series, status));
	if (timeline)
		save_timeline(series, timeline, status);
	return outputs_write(outputs, baseline, series_result(series, 0), status);
}

struct error *command_run(struct options *options, int *status)
{
	struct series series;
	TRY(check_options(options));
	options->measure.omits_blocks = !options->outputs && !options->format && !options->baseline;
	struct error *err = measure(&series, options, status);
	series_release(&series);
	return err;
}

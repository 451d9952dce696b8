// perforate hot.
#include "commands.h"
#include "outputs.h"
#include "series.h"
#include "terminal.h"

#include "base/text.h"
#include "report/formats.h"

#include <sys/stat.h>
#include <unistd.h>

enum { USUAL_FREQUENCY = 1000 };

static struct error *check_format(const struct format *format)
{
	static const char *const showing_samples[] = { "table", "json", "folded", "html" };
	for (size_t i = 0; format && i < COUNT_OF(showing_samples); i++)
		if (text_equal(format->name, showing_samples[i]))
			return NULL;
	return format ? error_hint(
				error_new("the format %s has no place for samples", format->name),
				"use json, folded, html or table; or add --measure N, and it will hold those regions")
		      : NULL;
}

static struct error *check_options(const struct options *options)
{
	TRY(check_target(options, "perforate hot ./prog"));
	if (options->measure.sampling.over && !options->measure.specs)
		return error_hint(error_new("--over chooses among the calls of a region, and none is given"),
				  "add -r SPEC, as in `perforate hot -r handle --over 10ms ./prog`");
	if (options->measured_count && options->measure.pids && !(options->measure.duration > 0))
		return error_hint(error_new("--measure needs the process to outlast the sampling"),
				  "add --duration, for which it is sampled and then measured");
	if (options->measured_count)
		return NULL;
	if (options->counting.events)
		return error_hint(error_new("hot samples time, and counts events only in the run that --measure adds"),
				  "add --measure N, or leave the events out");
	FOR_EACH(path, options->outputs)
		TRY(check_format(options->format && arrlen(options->outputs) == 1 ? NULL : format_of_path(*path)));
	return check_format(options->format);
}

static struct error *run_series(struct series *series, const struct options *options, int *status)
{
	TRY(series_add_side(series, options->operand_count ? options->operands : NULL));
	return series_run(series, status);
}

// An array of borrowed names.
static char **hottest_specs(const struct samples *samples, uint64_t count)
{
	char **specs = NULL;
	FOR_EACH(function, samples->functions)
		if (arrlenu(specs) < count && function->self > 0 && !function->is_no_spec)
			arrput(specs, function->name);
	return specs;
}

// `input_start` is where stdin was before the first run.
static void rewind_input(const struct options *options, off_t input_start)
{
	struct stat status;
	if (options->measure.pids || options->measure.input || fstat(STDIN_FILENO, &status) != 0)
		return;
	if (S_ISREG(status.st_mode))
		lseek(STDIN_FILENO, input_start, SEEK_SET);
	else if (S_ISFIFO(status.st_mode))
		say_notice("stdin is a pipe, which only the first run can read; --input FILE gives each run the same");
}

struct runs {
	struct options sampled_options, measured_options;
	struct series sampled, measured;
};

// *result stays the sampled run's profile unless the second run gives one.
static struct error *measure_hottest(struct runs *runs, struct profile **result, int *status)
{
	struct options *options = &runs->measured_options;
	struct profile *sampled = *result;
	options->measure.specs = hottest_specs(sampled->samples, options->measured_count);
	size_t count = arrlenu(options->measure.specs);
	if (!count)
		return error_hint(error_new("there is no function to measure, as none was sampled"),
				  "give the program more work, or raise --frequency");
	say_step("%s, to measure the hottest %zu", options->measure.pids ? "attaching again" : "running it again",
		 count);
	TRY(run_series(&runs->measured, options, status));
	*result = series_result(&runs->measured, 0);
	(*result)->samples = TAKE(sampled->samples);
	FOR_EACH(note, sampled->notes)
		strings_add_once(&(*result)->notes, *note);
	return NULL;
}

static struct error *find(struct runs *runs, const struct options *options, int *status)
{
	SCOPED(outputs_close) struct outputs *outputs = NULL;
	off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
	TRY(series_init(&runs->sampled, &runs->sampled_options));
	runs->sampled.is_explained = true; // It counts nothing.
	if (options->measured_count)
		TRY(series_init(&runs->measured, &runs->measured_options));
	TRY(outputs_open(options, stderr, &outputs));
	TRY(run_series(&runs->sampled, options, status));
	struct profile *result = series_result(&runs->sampled, 0);
	SCOPED(error_free) struct error *err = NULL;
	// The title gives the time of the whole run.
	while (!options->measure.specs && arrlen(result->regions)) {
		region_result_release(&arrlast(result->regions));
		(void)arrpop(result->regions);
	}
	if (options->measured_count && (*status || runs->sampled.was_interrupted)) {
		say_notice("the sampled run failed or was interrupted, so there is no second run");
	} else if (options->measured_count) {
		rewind_input(options, input_start);
		err = measure_hottest(runs, &result, status);
	}
	TRY(outputs_write(outputs, NULL, result, status));
	return TAKE(err);
}

struct error *command_hot(struct options *options, int *status)
{
	TRY(check_options(options));
	struct runs runs = { .sampled_options = *options, .measured_options = *options };
	struct sampling *sampling = &runs.sampled_options.measure.sampling;
	SCOPED(array_free) struct event_argument *time_alone = NULL;
	arrput(time_alone, ((struct event_argument){ "time", false }));
	runs.sampled_options.counting =
		(struct counting_request){ .events = time_alone, .cpus = options->counting.cpus };
	sampling->frequency = sampling->frequency ? sampling->frequency : USUAL_FREQUENCY;
	sampling->in_kernel = options->counting.privilege.kernel;
	runs.measured_options.measure.sampling.frequency = 0;
	runs.measured_options.measure.specs = NULL;
	struct error *err = find(&runs, options, status);
	series_release(&runs.sampled);
	series_release(&runs.measured);
	arrfree(runs.measured_options.measure.specs);
	return err;
}

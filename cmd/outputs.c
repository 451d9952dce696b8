#include "outputs.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "base/text.h"
#include "commands.h"
#include "measure/blank_profile.h"
#include "measure/interrupts.h"
#include "profile/read.h"
#include "report/common/order.h"
#include "report/common/remarks.h"
#include "report/formats.h"
#include "terminal.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FAILURES_LISTED = 50 };

struct destination {
	struct output *output;
	const struct format *format;
	char *path;
	bool is_stdout, is_taken;
};

struct outputs {
	const struct options *options;
	FILE *screen;
	struct destination *destinations; // array
};

char *expand_path(const char *pattern)
{
	char *path = text_copy(""), host[HOST_NAME_MAX + 1] = "";
	for (const char *at = pattern; *at; at++) {
		int code = *at == '%' && at[1] && strchr("phr%", at[1]) ? *++at : 0;
		if (code == 'p')
			text_append(&path, "%d", getpid());
		else if (code == 'h')
			text_append(&path, "%s", gethostname(host, sizeof host - 1) == 0 ? host : "localhost");
		else if (code == 'r')
			text_append(&path, "%s", job_rank() ? job_rank() : "0");
		else
			text_append(&path, "%c", *at);
	}
	return path;
}

// With several files, --format is only for those whose extension names none.
static struct error *add_destination(struct outputs *outputs, const char *pattern)
{
	const struct options *options = outputs->options;
	SCOPED(free) char *path = expand_path(pattern);
	struct destination destination = { .format = format_of_path(path), .is_stdout = text_equal(path, "-") };
	if (options->format && (!destination.format || arrlen(options->outputs) == 1))
		destination.format = options->format;
	if (!destination.format)
		TRY(format_named("json", &destination.format));
	TRY(output_open(path, &destination.output));
	if (!destination.is_stdout)
		interrupts_survive(SIGPIPE); // The table's reader may leave before the file is saved.
	destination.path = TAKE(path);
	arrput(outputs->destinations, destination);
	return NULL;
}

struct error *outputs_open(const struct options *options, FILE *screen, struct outputs **out)
{
	SCOPED(outputs_close) struct outputs *outputs = NEW(struct outputs);
	*outputs = (struct outputs){ .options = options, .screen = screen };
	FOR_EACH(pattern, options->outputs)
		TRY(add_destination(outputs, *pattern));
	if (!options->outputs && options->format && options->format != formats)
		TRY(add_destination(outputs, "-"));
	*out = TAKE(outputs);
	return NULL;
}

void outputs_close(struct outputs *outputs)
{
	if (!outputs)
		return;
	FOR_EACH(destination, outputs->destinations) {
		output_close(destination->output);
		free(destination->path);
	}
	arrfree(outputs->destinations);
	free(outputs);
}

FILE *outputs_take_csv(struct outputs *outputs)
{
	FOR_EACH(destination, outputs->destinations) {
		destination->is_taken = text_equal(destination->format->name, "csv");
		if (destination->is_taken && destination->is_stdout)
			setvbuf(output_stream(destination->output), NULL, _IOLBF, 0);
		if (destination->is_taken)
			return output_stream(destination->output);
	}
	return NULL;
}

struct error *refuse_relative_limits(const struct options *options)
{
	FOR_EACH(limit, options->limits)
		if (limit->relative)
			return error_hint(
				error_new("the limit '%s' is relative, and there is nothing to compare with",
					  limit->text),
				"use it with `perforate compare` or --baseline FILE, or give a budget without %%");
	return NULL;
}

static bool wants_table(const struct outputs *outputs)
{
	FOR_EACH(destination, outputs->destinations)
		if (destination->is_stdout && (outputs->screen == stdout || destination->format == formats))
			return false;
	return !outputs->options->quiet;
}

// Built in memory, as stderr has no buffer.
static struct error *show_table(const struct outputs *outputs, struct report report)
{
	SCOPED(free) char *text = NULL;
	size_t size = 0;
	FILE *memory = open_memstream(&text, &size);
	if (!memory)
		return NULL;
	report.style = terminal_style(outputs->screen, outputs->options->verbose);
	report.shows_notes = outputs->screen == stdout;
	formats->write(&report, memory);
	fclose(memory);
	int errnum = descriptor_write(fileno(outputs->screen), text, size);
	bool matters = errnum && errnum != EPIPE && outputs->screen == stdout;
	return matters ? error_from_errno(errnum, "cannot write to stdout") : NULL;
}

static bool is_baseline(const struct options *options, const char *path)
{
	SCOPED(free) char *baseline = options->baseline ? expand_path(options->baseline) : NULL;
	struct stat a, b;
	return baseline && stat(baseline, &a) == 0 && stat(path, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static bool holds_good_profile(const char *path)
{
	SCOPED(profile_destroy) struct profile *profile = NULL;
	struct stat status;
	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && !failed(profile_load(path, &profile)) &&
	       profile->exit_status == 0;
}

// run.json becomes run.failed.json.
static struct error *divert(struct destination *destination, const char *cause)
{
	const char *path = destination->path, *extension = text_ends(path, ".json") ? ".json" : "";
	SCOPED(free)
	char *other = text_format("%.*s.failed%s", (int)(strlen(path) - strlen(extension)), path, extension);
	SCOPED(free)
	char *text = text_format("%s, so %s is kept as it was, and the result goes to %s", cause, path, other);
	output_close(TAKE(destination->output));
	say_error(&(struct error){ .message = text });
	return output_open(other, &destination->output);
}

// How the result came out.
struct failures {
	bool of_run, of_gates;
};

static struct error *save(const struct options *options, struct destination *destination, struct report report,
			  struct failures failures)
{
	bool is_file = !destination->is_stdout && !destination->is_taken;
	bool renews_baseline = is_file && is_baseline(options, destination->path);
	if (is_file && failures.of_run && holds_good_profile(destination->path))
		TRY(divert(destination, "the run failed"));
	else if (renews_baseline && failures.of_gates)
		TRY(divert(destination, "a limit was not met"));
	if (renews_baseline)
		report.comparison = NULL;
	report.style =
		destination->is_stdout ? terminal_style(stdout, options->verbose) : (struct style){ .verbose = true };
	if (!destination->is_taken)
		destination->format->write(&report, output_stream(destination->output));
	return output_commit(destination->output);
}

// One file that cannot be written does not cost the others.
static struct error *save_all(const struct outputs *outputs, struct report report, struct failures failures)
{
	struct error *first = NULL;
	FOR_EACH(destination, outputs->destinations) {
		struct error *err = save(outputs->options, destination, report, failures);
		if (err && first)
			say_error(first);
		if (err) {
			error_free(first);
			first = err;
		}
	}
	return first;
}

// Returns whether any failed.
static bool announce_gates(const struct gate_result *gates)
{
	size_t failures = 0, unjudged = 0;
	FOR_EACH(gate, gates) {
		size_t *count = gate_failed(gate) ? &failures : &unjudged;
		if (!gate_needs_notice(gate) || ++*count > MOST_FAILURES_LISTED)
			continue;
		SCOPED(free) char *text = gate_describe(gate);
		say_error(&(struct error){ .message = text });
	}
	if (failures > MOST_FAILURES_LISTED)
		fprintf(stderr, "perforate: %zu more failed; --format junit lists all\n",
			failures - MOST_FAILURES_LISTED);
	if (unjudged > MOST_FAILURES_LISTED)
		fprintf(stderr, "perforate: %zu more were not judged, or too noisy to tell; --format junit lists all\n",
			unjudged - MOST_FAILURES_LISTED);
	return failures;
}

struct error *outputs_write(struct outputs *outputs, const struct profile *before, struct profile *profile, int *status)
{
	const struct options *options = outputs->options;
	SCOPED(comparison_destroy) struct comparison *comparison = NULL;
	SCOPED(array_free) struct gate_result *gates = NULL;
	bool sorts = !options->no_sort && (options->sort_key || options->reverse_sort);
	if (sorts)
		TRY(report_sort(profile, options->sort_key ? options->sort_key : "time", options->reverse_sort));
	if (before)
		TRY(comparison_create(before, profile, &comparison));
	// What was measured is shown and saved even if a gate cannot be judged.
	SCOPED(error_free) struct error *unjudged = gates_apply(options->limits, profile, comparison, &gates);
	struct report report = { profile,
				 comparison,
				 gates,
				 .notices = notices_so_far(),
				 .as_tree = options->tree,
				 .keeps_order = sorts || options->no_sort,
				 .lists_all = options->verbose,
				 .shows_notes = true };
	SCOPED(error_free) struct error *unshown = wants_table(outputs) ? show_table(outputs, report) : NULL;
	struct failures failures = { .of_run = *status, .of_gates = unjudged };
	FOR_EACH(gate, gates)
		failures.of_gates |= gate_failed(gate);
	struct error *unsaved = save_all(outputs, report, failures);
	// The table may be all that is left of a run.
	if (unsaved && !wants_table(outputs) && outputs->screen == stderr)
		unshown = show_table(outputs, report);
	if (unsaved || unshown)
		return unsaved ? unsaved : TAKE(unshown);
	if (announce_gates(gates) && !*status)
		*status = STATUS_GATE_FAILED;
	if (unjudged && *status)
		say_error(unjudged);
	return *status ? NULL : TAKE(unjudged);
}

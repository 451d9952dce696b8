#include "measure/trial.h"

#include "base/file.h"
#include "measure/interrupts.h"
#include "measure/measure.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static struct error *measure(struct trial_request request, int report, struct trial *out)
{
	SCOPED(strings_free) char **command = workload_command(request.workload, report);
	SCOPED(strings_free) char **specs = NULL;
	SCOPED(measurer_destroy) struct measurer *measurer = NULL;
	struct measurement measurement;
	arrput(specs, workload_region(request.workload.kind));
	if (request.workload.kind == WORKLOAD_NESTED)
		arrput(specs, workload_region(WORKLOAD_LEAF));
	struct measure_options options = { .command = command,
					   .specs = specs,
					   .plan = out->counting->plan,
					   .engine = request.engine,
					   .cpus = out->counting->pins ? &out->counting->cpus : NULL };
	TRY(measurer_create(&options, &measurer));
	TRY(measurer_run(measurer, (struct run_request){ .pass = request.pass }, &measurement));
	out->profile = measurement.profile;
	counting_describe(out->counting, out->profile);
	return measurement.exit_status ? error_new("it ended with status %d", measurement.exit_status) : NULL;
}

static struct error *run_and_listen(struct trial_request request, struct trial *out)
{
	int ends[2];
	if (pipe2(ends, O_NONBLOCK) != 0)
		return error_from_errno(errno, "cannot make a pipe");
	SCOPED(descriptor_close) int ours = ends[0];
	SCOPED(descriptor_close) int theirs = ends[1];
	TRY(measure(request, theirs, out));
	return read(ours, &out->seen, sizeof out->seen) == sizeof out->seen ? NULL : error_new("it gave no report");
}

// Reports get pasted in public, and a path may hold the user's name.
static void hide_own_path(struct error *err)
{
	SCOPED(free) char *path = realpath("/proc/self/exe", NULL);
	if (path)
		text_replace(&err->message, path, "perforate");
	if (path && err->hint)
		text_replace(&err->hint, path, "perforate");
}

struct error *trial_run(struct trial_request request, struct trial *out)
{
	SCOPED(array_free) struct event_argument *events = NULL;
	*out = (struct trial){ 0 };
	if (interrupts_ending_signal())
		return error_new("interrupted");
	if (request.events)
		arrput(events, ((struct event_argument){ request.events, false }));
	struct counting_request wanted = { .events = events,
					   .topdown_level = request.topdown_level,
					   .has_passes = request.pass,
					   .cpus = request.cpus };
	TRY(counting_create(&wanted, &out->counting));
	struct error *err = run_and_listen(request, out);
	if (!err)
		return NULL;
	hide_own_path(err);
	return error_context(err, "cannot measure a copy of perforate");
}

void trial_release(struct trial trial)
{
	profile_destroy(trial.profile);
	counting_destroy(trial.counting);
}

const struct figure *trial_figure(const struct trial *trial, size_t region, const char *event)
{
	static const struct figure absent = { .total = NAN, .self = NAN, .marks = MARK_UNAVAILABLE };
	ptrdiff_t index = profile_find_event(trial->profile, event);
	return index < 0 ? &absent : &trial->profile->regions[region].figures[index];
}

const char *trial_trap_reason(const struct trial *trial)
{
	const char *site = trial->profile->trapping_sites ? *trial->profile->trapping_sites : NULL;
	const char *colon = site ? strstr(site, ": ") : NULL;
	return colon ? colon + strlen(": ") : site;
}

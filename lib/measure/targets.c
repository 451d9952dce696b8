#include "measure/targets.h"

#include "base/text.h"
#include "trace/processes.h"
#include "trace/start.h"

#include <unistd.h>

static bool is_listed(const struct targets *targets, pid_t pid)
{
	FOR_EACH(each, targets->pids)
		if (*each == pid)
			return true;
	return false;
}

struct error *targets_begin(struct targets *targets, const struct measure_options *options, struct tracer **out)
{
	SCOPED(tracer_destroy) struct tracer *tracer = tracer_for_attaching();
	FOR_EACH(id, options->pids) {
		pid_t pid;
		TRY(tracer_find_process(*id, &pid));
		if (!is_listed(targets, pid))
			arrput(targets->pids, pid);
	}
	targets->named = arrlenu(targets->pids);
	TRY(targets->pids ? tracer_attach(tracer, targets->pids[targets->begun++]) : error_new("no process was given"));
	*out = TAKE(tracer);
	return NULL;
}

void targets_release(struct targets *targets)
{
	arrfree(targets->pids);
}

// Takes over `err`, which is about the latest. A child that has ended meanwhile had nothing more to measure.
static struct error *give_up(const struct targets *targets, struct prober *prober, struct tracer *tracer,
			     struct error *err)
{
	pid_t pid = targets->pids[targets->begun - 1];
	if (!err || targets->begun <= targets->named)
		return err;
	SCOPED(free) char *problem = text_format("a child was left unmeasured: %s; %s", err->message, err->hint);
	error_free(err);
	if (process_status_number(pid, "VmSize") > 0)
		prober_abandon(prober, tracer, pid, problem);
	return NULL;
}

static void find_children(struct targets *targets, struct measurer *measurer)
{
	SCOPED(array_free) pid_t *children = processes_untraced_children(targets->pids);
	size_t unmeasured = 0;
	FOR_EACH(child, children) {
		if (is_listed(targets, *child))
			continue;
		if (measurer->options.with_children)
			arrput(targets->pids, *child);
		else
			unmeasured++;
	}
	if (!unmeasured)
		return;
	SCOPED(free)
	char *text =
		unmeasured == 1
			? text_copy("a child process that was there before the attach is not measured; add --children")
			: text_format("%zu child processes that were there before the attach are not measured; add "
				      "--children",
				      unmeasured);
	measurer_problem(measurer, text);
}

struct error *targets_advance(struct targets *targets, struct measurer *measurer, struct prober *prober,
			      struct tracer *tracer)
{
	while (!targets->is_complete && !prober_is_attaching(prober, tracer)) {
		TRY(give_up(targets, prober, tracer, prober_take_refusal(prober)));
		if (targets->begun == arrlenu(targets->pids))
			find_children(targets, measurer);
		targets->is_complete = targets->begun == arrlenu(targets->pids);
		pid_t pid = targets->is_complete ? 0 : targets->pids[targets->begun++];
		// It may have been made by one that was attached to before it.
		if (pid && process_status_number(pid, "TracerPid") != getpid())
			TRY(give_up(targets, prober, tracer, tracer_attach(tracer, pid)));
	}
	return NULL;
}

bool targets_have_ended(const struct targets *targets, const struct tracer *tracer)
{
	for (size_t i = 0; i < tracer_task_count(tracer); i++)
		if (is_listed(targets, tracer_task_at(tracer, i)->pid))
			return false;
	return targets->is_complete;
}

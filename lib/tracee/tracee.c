#include "tracee/tracee.h"

#include "base/text.h"
#include "tracee/engine.h"

#include <math.h>

void tracee_init(struct tracee *tracee, const struct tracee_options *options)
{
	static const struct engine_ops traps_alone = { .name = "trap" };
	*tracee = (struct tracee){ .options = *options,
				   .engine = options->engine,
				   .shortest_late_wait = INFINITY,
				   .calibration = calibration_create(options->plan),
				   .channel_count = FIRST_EVENT_CHANNEL + options->plan->value_count,
				   .whole_run = !arrlen(options->regions->requests) };
	tracee->run_totals = totals_create(tracee);
	arrput(tracee->whole_run_regions, REGION_WHOLE_RUN);
	if (!tracee->engine || !tracee->engine->create(tracee))
		tracee->engine = &traps_alone;
}

void tracee_release(struct tracee *tracee)
{
	ENGINE_TELL(tracee, destroy, tracee);
	for (ptrdiff_t i = 0; i < hmlen(tracee->hooks); i++)
		arrfree(tracee->hooks[i].value);
	hmfree(tracee->hooks);
	calibration_destroy(tracee->calibration);
	totals_release(&tracee->run_totals);
	arrfree(tracee->aliases_known);
	arrfree(tracee->missed);
	arrfree(tracee->whole_run_regions);
}

void tracee_problem(struct tracee *tracee, const char *format, ...)
{
	SCOPED(free) char *text = TEXT_FROM_ARGUMENTS(format);
	tracee->options.on_problem(tracee->options.context, text);
}

void tracee_miss_site(struct tracee *tracee, const struct site *site, const char *cause)
{
	FOR_EACH(action, site->actions) {
		while (arrlenu(tracee->missed) <= action->region)
			arrput(tracee->missed, NULL);
		if (action->kind != ACTION_RETURN && !tracee->missed[action->region])
			tracee->missed[action->region] = cause;
	}
}

void tracee_lose_records(struct tracee *tracee)
{
	tracee->lost_records = true;
	tracee_problem(tracee, "the program wrote over perforate's records, so calls are missing; try --engine=trap");
}

struct totals totals_create(const struct tracee *tracee)
{
	return (struct totals){ allocate(tracee->channel_count, sizeof(uint64_t)),
				allocate(tracee->channel_count, sizeof(bool)) };
}

void totals_release(struct totals *totals)
{
	free(totals->channels);
	free(totals->missing);
}

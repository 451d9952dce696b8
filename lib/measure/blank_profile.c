#include "measure/blank_profile.h"

#include "base/text.h"

#include <time.h>

static const char *method_of(const struct counter_plan *plan, size_t index)
{
	if (!plan->countable[index])
		return "unavailable";
	switch (plan->list->events[index].source) {
	case SOURCE_SWITCHES:
		return "switch-records";
	case SOURCE_TRANSLATION:
		return "translation";
	case SOURCE_SOFTWARE:
		return "kernel-counter";
	default:
		return "hardware-counter";
	}
}

const char *job_rank(void)
{
	// An MPI launcher inside a Slurm job knows better than Slurm.
	static const char *const names[] = { "OMPI_COMM_WORLD_RANK", "PMIX_RANK",   "PMI_RANK",
					     "MV2_COMM_WORLD_RANK",  "PALS_RANKID", "SLURM_PROCID" };
	uint64_t number;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *value = getenv(names[i]);
		if (value && text_to_u64(value, 10, &number))
			return value;
	}
	return NULL;
}

struct profile *profile_for_plan(const struct counter_plan *plan)
{
	struct profile *profile = profile_create();
	char started[32];
	time_t now = time(NULL);
	struct tm utc;
	strftime(started, sizeof started, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
	profile->started = text_copy(started);
	profile_add_event(profile, (struct profile_event){ "time", "time", "ns", "monotonic-clock", false });
	for (size_t i = 0; i < arrlenu(plan->list->events); i++) {
		const struct event *event = &plan->list->events[i];
		profile_add_event(profile, (struct profile_event){ event->key, event->canonical,
								   event_is_clock(event) ? "ns" : "count",
								   (char *)method_of(plan, i), event->hidden });
	}
	return profile;
}

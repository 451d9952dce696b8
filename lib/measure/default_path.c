#include "measure/default_path.h"

#include "arch/arch.h"
#include "counter/refusal.h"
#include "measure/counter_reads.h"
#include "measure/trial.h"

enum { PROBED_MILLISECONDS = 80, BARE_MILLISECONDS = 2 };

static char *show_time(double nanoseconds)
{
	return nanoseconds < 1000 ? text_format("%.0f ns", nanoseconds) : text_format("%.1f us", nanoseconds / 1000);
}

static void describe_probes(struct finding **findings, const struct trial *trial)
{
	struct workload_report bare = { 0 };
	workload_run((struct workload){ .kind = WORKLOAD_LEAF, .milliseconds = BARE_MILLISECONDS }, &bare);
	const char *reason = trial_trap_reason(trial);
	bool jumps = !reason && text_equal(trial->profile->engine, "patch");
	SCOPED(free) char *cost = show_time(fmax(trial->seen.call_time - bare.call_time, 0));
	SCOPED(free) char *why = reason ? text_format("no jumps, because %s", reason) : NULL;
	findings_add(findings, "default path", jumps ? HEALTH_GOOD : HEALTH_LACKING, why,
		     "%s; a call costs %s, and %.0f calls stopped the thread %.0f times", jumps ? "jumps" : "traps",
		     cost, trial->seen.calls, trial->seen.waits);
}

// False if there are no reads but those that the traps make anyway.
static bool describe_reads(struct finding **findings, const struct trial *trial)
{
	const struct profile *profile = trial->profile;
	if (!profile->counter_reads || trial_trap_reason(trial))
		return false;
	bool is_direct = text_equal(profile->counter_reads, "direct"),
	     stops = text_equal(profile->counter_reads, "stop");
	double share = 1;
	FOR_EACH(figure, profile->regions->figures)
		share = fmin(share, figure->sampled);
	SCOPED(free)
	char *text = text_copy(is_direct ? "direct"
			       : stops	 ? "at a stop, as programs may not read them"
					 : "slow, as a hypervisor intercepts each");
	SCOPED(free) char *cost = show_time(profile->read_cost);
	if (!is_direct && !isnan(profile->read_cost))
		text_append(&text, "; they add %s to a call", cost);
	if (share < 1)
		text_append(&text, ", so only %.2g%% of the calls were read", 100 * share);
	SCOPED(free)
	char *remedy =
		is_direct ? NULL
		: stops	  ? text_format("to allow it: %s", arch.user_read_setting)
			  : text_copy(
				    "use bare metal; or -e with hardware events reads every call, and -e @software none");
	findings_add(findings, "counter reads", is_direct ? HEALTH_GOOD : HEALTH_LACKING, remedy, "%s", text);
	return true;
}

enum outcome { OUTCOME_COUNTED, OUTCOME_SCALED, OUTCOME_PARTIAL, OUTCOME_UNAVAILABLE, OUTCOME_COUNT };

// The function is so short that its times are always approximate, which says nothing about the machine.
static enum outcome outcome_of(const struct figure *figure, bool is_countable)
{
	if (!is_countable)
		return OUTCOME_UNAVAILABLE;
	if (figure->marks & MARK_PARTIAL)
		return OUTCOME_PARTIAL;
	if (figure->marks & MARK_SCALED)
		return OUTCOME_SCALED;
	return isnan(figure->total) ? OUTCOME_UNAVAILABLE : OUTCOME_COUNTED;
}

// NULL if there is nothing to explain. Events that were left out for one reason share it.
static char *explain_events(const struct counter_plan *plan)
{
	SCOPED(strings_free) char **reasons = NULL;
	FOR_EACH(note, plan->notes) {
		const char *after_name = strstr(*note, "': ");
		strings_add_once(&reasons, after_name ? after_name + strlen("': ") : *note);
	}
	if (counter_plan_core_groups(plan) > 1)
		strings_add_once(&reasons, watchdog_is_on() ? "some take turns; use --passes, or free a counter: "
							      "sudo sysctl kernel.nmi_watchdog=0"
							    : "some take turns; use --passes, or name fewer with -e");
	return reasons ? strings_join(reasons, "; ") : NULL;
}

static void describe_events(struct finding **findings, const struct trial *trial)
{
	static const char *const titles[] = { "counted", "scaled", "partial", "unavailable" };
	const struct counter_plan *plan = trial->counting->plan;
	SCOPED(free) char *text = text_copy("counted: time");
	bool all_counted = true;
	for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
		bool has_title = outcome == OUTCOME_COUNTED;
		for (size_t i = 1; i < arrlenu(trial->profile->events); i++) {
			if (outcome_of(&trial->profile->regions->figures[i], plan->countable[i - 1]) != outcome)
				continue;
			if (has_title)
				text_append(&text, ", %s", trial->profile->events[i].key);
			else
				text_append(&text, "; %s: %s", titles[outcome], trial->profile->events[i].key);
			has_title = true;
			all_counted &= outcome == OUTCOME_COUNTED;
		}
	}
	SCOPED(free) char *remedy = explain_events(plan);
	findings_add(findings, "default events", all_counted ? HEALTH_GOOD : HEALTH_LACKING, remedy, "%s", text);
}

void default_path_check(struct finding **findings)
{
	SCOPED(trial_release) struct trial trial = { 0 };
	struct trial_request request = { .workload = { .kind = WORKLOAD_LEAF, .milliseconds = PROBED_MILLISECONDS } };
	if (findings_add_error(findings, "default path", HEALTH_LACKING, trial_run(request, &trial)))
		return;
	describe_probes(findings, &trial);
	bool has_reads = describe_reads(findings, &trial);
	describe_events(findings, &trial);
	FOR_EACH(note, trial.profile->notes)
		if (!has_reads || !text_starts(*note, READ_COST_NOTICE))
			findings_add(findings, "note", HEALTH_LACKING, NULL, "%s", *note);
}

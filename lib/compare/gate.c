#include "compare/gate.h"

#include "base/text.h"
#include "compare/targets.h"
#include "compare/traps.h"
#include "counter/generic.h"
#include "profile/median.h"

enum { EVENT_CALLS = -2, EVENT_UNKNOWN = -1 };

const char *const gate_outcome_names[] = { "passed", "exceeded", "unmeasured", "skipped", "unjudged" };

struct subject {
	char *region; // NULL for all.
	ptrdiff_t event;
};

static ptrdiff_t event_called(const struct profile *profile, const char *text)
{
	struct generic_event generic;
	SCOPED(free) char *name = text_trimmed(text, strlen(text));
	if (text_ends(name, ":u") && profile_find_event(profile, name) < 0)
		name[strlen(name) - strlen(":u")] = '\0';
	if (!strcasecmp(name, "calls"))
		return EVENT_CALLS;
	ptrdiff_t event = profile_find_event(profile, name);
	return event < 0 && generic_event_find(name, &generic) ? profile_find_event(profile, generic.name) : event;
}

// The longest ending that is an event.
static struct subject split_subject(const struct profile *profile, const char *text)
{
	struct subject subject = { NULL, event_called(profile, text) };
	for (const char *colon = text; subject.event == EVENT_UNKNOWN && (colon = strchr(colon, ':')); colon++) {
		subject.event = event_called(profile, colon + 1);
		if (subject.event != EVENT_UNKNOWN)
			subject.region = text_trimmed(text, (size_t)(colon - text));
	}
	return subject;
}

static struct error *too_few_runs(const struct limit *limit, size_t have, size_t family)
{
	size_t needed = limit->relative ? runs_for_shift(family) : runs_for_median(family);
	struct error *err =
		error_new("the limit '%s' could never fail: its event is noisy, and needs at least %zu runs%s, not %zu",
			  limit->text, needed, limit->relative ? " a side" : "", have);
	return error_hint(
		err,
		"measure with -n %zu or more, or gate on a count of work such as calls, instructions or page-faults",
		needed);
}

static struct error *distorted(const struct limit *limit, const char *event)
{
	return error_hint(error_new("the limit '%s' cannot be judged: --count distorts %s", limit->text, event),
			  "gate on instructions, branches, rep-steps or calls, on sim-cycles with --simulate, or "
			  "measure without --count");
}

// A budget for single calls says what must not have happened, which one run can show.
static bool is_judged_as_seen(const struct limit *limit)
{
	return !limit->relative && basis_is_of_one_call(limit->basis);
}

static struct error *check_basis(const struct limit *limit, const struct profile *events)
{
	struct subject subject = split_subject(events, limit->subject);
	free(subject.region);
	if (subject.event != EVENT_CALLS || limit->basis == BASIS_TOTAL || limit->basis == BASIS_PER_CALL)
		return NULL;
	return error_hint(error_new("the limit '%s' cannot be judged: calls have no %s", limit->text,
				    basis_suffixes[limit->basis]),
			  "name time or an event, as in 'time%s>1ms'", basis_suffixes[limit->basis]);
}

struct error *gates_check_runs(const struct limit *limits, const struct profile *events, size_t regions, size_t runs)
{
	size_t family = 0;
	FOR_EACH(limit, limits)
		TRY(check_basis(limit, events));
	for (int counted = 0; counted < 2; counted++) {
		FOR_EACH(limit, limits) {
			struct subject subject = split_subject(events, limit->subject);
			bool noisy = subject.event >= 0 && !is_judged_as_seen(limit) &&
				     !event_name_is_work(events->events[subject.event].canonical);
			family += noisy && !counted ? (subject.region ? 1 : GREATER(regions, (size_t)1)) : 0;
			free(subject.region);
			if (subject.event >= 0 && profile_is_translated(events) &&
			    !event_is_translated(&events->events[subject.event]))
				return distorted(limit, events->events[subject.event].key);
			if (noisy && counted &&
			    runs < (limit->relative ? runs_for_shift(family) : runs_for_median(family)))
				return too_few_runs(limit, runs, family);
		}
	}
	return NULL;
}

// A result whose numbers are still to be computed.
struct trial {
	size_t result;
	double *before, *after; // arrays
	struct repeatability repeatability;
	bool is_distorted, is_scaled_work;
};

struct gating {
	const struct profile *profile;
	const struct comparison *comparison;
	struct gate_result *results; // array
	struct trial *trials;	     // array
	size_t family;
};

static const char *why_no_region(const struct region_pair *pair, bool relative)
{
	if (!pair->after)
		return "the region has vanished";
	if (pair->after->status > STATUS_NEVER_CALLED)
		return pair->after->status == STATUS_NOT_FOUND ? "the region was not found"
							       : "the region's library was never loaded";
	if (pair->after->status == STATUS_NEVER_CALLED)
		return "the region was never called";
	if (relative && !pair->before)
		return "the old side lacks the region";
	return relative && pair->before->status != STATUS_MEASURED ? "the region was never called on the old side"
								   : NULL;
}

static const struct region_pair *pair_of(const struct target *target)
{
	return target->group.name ? &target->group : target->region;
}

static const char *why_no_group(const struct target *target, bool relative)
{
	if (relative && !pair_has_same_keys(target->region))
		return "the sides were not measured with the same --by";
	if (!target->group.after)
		return "the group has vanished";
	return relative && !target->group.before ? "the old side lacks the group" : NULL;
}

static const char *why_no_units(const struct target *target, bool relative)
{
	const struct region_pair *pair = pair_of(target);
	if (isnan(pair->after->units))
		return "the region has no units; measure it with --per";
	if (relative && (!pair_has_same_units(target->region) || isnan(pair->before->units)))
		return "the sides were not measured with the same --per";
	return pair->after->units > 0 && (!relative || pair->before->units > 0) ? NULL : "its units add up to 0";
}

static const char *why_unmeasured(const struct limit *limit, const struct target *target)
{
	const char *reason = why_no_region(target->region, limit->relative);
	if (!reason && target->group.name)
		reason = why_no_group(target, limit->relative);
	return !reason && limit->basis == BASIS_PER_UNIT ? why_no_units(target, limit->relative) : reason;
}

// A glob matches functions that are idle, or new, as a matter of course, and keys that come and go.
static bool is_incidental(const struct target *target)
{
	const struct region_pair *pair = target->region, *group = &target->group;
	bool had_calls = pair->before && pair->before->status == STATUS_MEASURED;
	const struct region_result *region = pair->after ? pair->after : pair->before;
	if (group->name && !target->has_named_key && had_calls && pair->after &&
	    pair->after->status == STATUS_MEASURED && pair_has_same_keys(pair))
		return !group->before || !group->after || group->before->units == 0 || group->after->units == 0;
	return !target->is_named && !had_calls && region && region->pattern;
}

static const char *take_samples(const struct gating *gating, const struct limit *limit, ptrdiff_t event,
				const struct region_pair *pair, struct trial *trial)
{
	enum basis basis = event == EVENT_CALLS ? BASIS_CALLS : limit->basis;
	size_t new = event < 0 ? 0 : (size_t)event;
	ptrdiff_t old = limit->relative ? comparison_old_event(gating->comparison, new) : 0;
	if (old < 0)
		return "the old side did not count the event";
	unsigned marks = pair->after->figures[new].marks | (limit->relative ? pair->before->figures[old].marks : 0);
	trial->is_distorted = event >= 0 && marks & MARK_DISTORTED;
	trial->after = run_values_of(pair->after, new, basis);
	trial->before = limit->relative ? run_values_of(pair->before, (size_t)old, basis) : NULL;
	struct figure_place to = { gating->profile, pair->after, new }, from = to;
	if (limit->relative)
		from = (struct figure_place){ gating->comparison->before, pair->before, (size_t)old };
	trial->repeatability =
		event == EVENT_CALLS ? (struct repeatability){ .is_work = true } : repeatability_of(from, to, basis);
	trial->repeatability.is_work |= is_judged_as_seen(limit);
	trial->is_scaled_work = marks & MARK_SCALED && event_name_is_work(gating->profile->events[new].canonical);
	return !trial->after || (limit->relative && !trial->before) ? "the event was unavailable" : NULL;
}

static void add_result(struct gating *gating, const struct limit *limit, ptrdiff_t index, const struct target *target)
{
	const struct profile_event *event = index >= 0 ? &gating->profile->events[index] : NULL;
	struct gate_result result = { limit,
				      target->region->name,
				      target->group.name,
				      event ? event->key : "calls",
				      event ? event->unit : "count",
				      GATE_UNMEASURED,
				      why_unmeasured(limit, target),
				      { NAN, NAN, NAN, NAN, NAN, NAN, false, 0 },
				      *pair_of(target) };
	struct trial trial = { .result = arrlenu(gating->results) };
	if (result.reason && is_incidental(target))
		result.outcome = GATE_SKIPPED;
	if (!result.reason)
		result.reason = take_samples(gating, limit, index, pair_of(target), &trial);
	if (!result.reason && !trial.is_distorted && limit->relative && event &&
	    !event_name_is_work(event->canonical)) {
		enum trapped_side side = trapped_side_of(gating->comparison->before, gating->profile, target->region);
		if (side != TRAPPED_ALIKE) {
			result.outcome = GATE_UNJUDGED;
			result.reason = trapped_side_describe(side);
		}
	}
	arrput(gating->results, result);
	arrput(gating->trials, trial);
	gating->family += !result.reason && (!trial.repeatability.is_work || arrlen(trial.after) > 1);
}

static void add_unmatched(struct gating *gating, const struct limit *limit, const char *reason)
{
	struct gate_result result = { limit,   NULL,
				      NULL,    limit->subject,
				      "count", GATE_UNMEASURED,
				      reason,  { NAN, NAN, NAN, NAN, NAN, NAN, false, 0 },
				      { 0 } };
	arrput(gating->results, result);
}

// --per may be for only some of the regions that a limit matches.
static bool is_without_units(const struct target *target)
{
	const struct region_pair *pair = target->region;
	return !target->is_named && (!pair->after || isnan(pair->after->units)) &&
	       (!pair->before || isnan(pair->before->units));
}

static void add_limit(struct gating *gating, const struct limit *limit, const struct region_pair *pairs)
{
	struct subject subject = split_subject(gating->profile, limit->subject);
	SCOPED(free) char *region = subject.region;
	const char *reason = NULL;
	bool is_judged = false;
	if (subject.event == EVENT_UNKNOWN) {
		add_unmatched(gating, limit,
			      strcasestr(limit->subject, "sim-") && !gating->profile->caches.line
				      ? "its event was not counted; measure with --simulate"
				      : "its event was not counted; a limit takes calls, time, or an event of -e, and "
					"no metric");
		return;
	}
	SCOPED(array_free) struct target *targets = targets_of(region, pairs, &reason);
	if (targets && limit->basis == BASIS_PER_UNIT)
		reason = "none of its regions has units; measure with --per";
	FOR_EACH(target, targets) {
		if (limit->basis == BASIS_PER_UNIT && is_without_units(target))
			continue;
		add_result(gating, limit, subject.event, target);
		is_judged |= arrlast(gating->results).outcome != GATE_SKIPPED;
		reason = target->group.name ? "none of its groups could be judged" : "none of its regions was called";
	}
	if (!is_judged)
		add_unmatched(gating, limit, reason);
}

static struct change against_budget(const struct trial *trial, size_t family)
{
	SCOPED(array_free) double *sorted = sorted_known(trial->after);
	struct change change = { NAN, median_of_sorted(sorted), median_of_sorted(sorted), NAN, NAN, NAN, false, 0 };
	if (!median_interval(sorted, family, &change.low, &change.high) && trial->repeatability.is_work) {
		change.tolerance = trial->repeatability.tolerance;
		change.low = fmax(0, *sorted - change.tolerance);
		change.high = arrlast(sorted) + change.tolerance;
		change.at_face_value = true;
	}
	return change;
}

static struct error *run_trial(struct gating *gating, struct rank_tables *tables, const struct trial *trial)
{
	static const double rounding = 1e-12; // So that a change of just the limit passes.
	struct gate_result *result = &gating->results[trial->result];
	const struct limit *limit = result->limit;
	if (result->reason)
		return NULL;
	if (trial->is_distorted)
		return distorted(limit, result->event);
	result->change = limit->relative ? change_between(tables, trial->before, trial->after, trial->repeatability,
							  gating->family)
					 : against_budget(trial, gating->family);
	if (isnan(result->change.low) && trial->is_scaled_work)
		return error_hint(error_new("the limit '%s' needs more runs: %s was scaled, and so is noisy",
					    limit->text, result->event),
				  "count it exactly with --passes or with -e %s alone, or measure with -n %zu or more",
				  result->event,
				  limit->relative ? runs_for_shift(gating->family) : runs_for_median(gating->family));
	if (isnan(result->change.low))
		return too_few_runs(limit,
				    limit->relative ? LESSER(arrlenu(trial->before), arrlenu(trial->after))
						    : arrlenu(trial->after),
				    gating->family);
	result->outcome =
		result->change.low > limit->value + fabs(limit->value) * rounding ? GATE_EXCEEDED : GATE_PASSED;
	return NULL;
}

struct error *gates_apply(const struct limit *limits, const struct profile *profile,
			  const struct comparison *comparison, struct gate_result **out)
{
	struct gating gating = { .profile = profile, .comparison = comparison };
	SCOPED(array_free) struct region_pair *alone = NULL;
	*out = NULL;
	FOR_EACH(limit, limits)
		TRY(check_basis(limit, profile));
	for (size_t i = 0; limits && !comparison && i < arrlenu(profile->regions); i++)
		arrput(alone,
		       ((struct region_pair){ .name = profile->regions[i].name, .after = &profile->regions[i] }));
	FOR_EACH(limit, limits)
		add_limit(&gating, limit, comparison ? comparison->pairs : alone);
	struct rank_tables *tables = rank_tables_create();
	struct error *err = NULL;
	FOR_EACH(trial, gating.trials) {
		err = err ? err : run_trial(&gating, tables, trial);
		arrfree(trial->before);
		arrfree(trial->after);
	}
	rank_tables_destroy(tables);
	arrfree(gating.trials);
	if (err)
		arrfree(gating.results);
	*out = gating.results;
	return err;
}

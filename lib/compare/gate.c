#include "compare/gate.h"

#include "base/text.h"
#include "compare/subject.h"
#include "compare/targets.h"
#include "compare/traps.h"
#include "compare/workload.h"
#include "profile/median.h"

const char *const gate_outcome_names[] = { "passed", "exceeded", "unmeasured", "skipped", "unjudged" };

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

static bool is_noisy(const struct limit *limit, const struct profile *events)
{
	struct subject subject = subject_of(limit, events);
	free(subject.region);
	if (subject.event == EVENT_METRIC)
		return !subject.metric.is_exact;
	return subject.event >= 0 && subject.event < arrlen(events->events) && !is_judged_as_seen(limit) &&
	       !event_name_is_work(events->events[subject.event].canonical);
}

static struct error *check_event(const struct limit *limit, const struct profile *events)
{
	TRY(subject_check(limit, events));
	struct subject subject = subject_of(limit, events);
	const struct profile_event *event = subject.event >= 0 ? &events->events[subject.event] : NULL;
	free(subject.region);
	if (event && text_equal(event->method, "unavailable"))
		return error_hint(
			error_new("the limit '%s' can match nothing: %s is unavailable here", limit->text, event->key),
			"--count counts instructions and branches anywhere; `perforate doctor` tells the rest");
	if (profile_is_translated(events) && (event ? !event_is_translated(event) : is_noisy(limit, events)))
		return distorted(limit, event ? event->key : subject.metric.key);
	return NULL;
}

struct error *gates_check_runs(const struct limit *limits, const struct profile *events, size_t regions, size_t runs)
{
	size_t family = 0;
	FOR_EACH(limit, limits) {
		TRY(check_event(limit, events));
		SCOPED(free) char *region = subject_of(limit, events).region;
		family += !is_noisy(limit, events) ? 0 : region ? 1 : GREATER(regions, (size_t)1);
	}
	FOR_EACH(limit, limits)
		if (is_noisy(limit, events) &&
		    runs < (limit->relative ? runs_for_shift(family) : runs_for_median(family)))
			return too_few_runs(limit, runs, family);
	return NULL;
}

struct error *gates_check_baseline(const struct limit *limits, const struct profile *events,
				   const struct profile *baseline)
{
	FOR_EACH(limit, limits) {
		if (!limit->relative)
			continue;
		TRY(subject_check(limit, baseline));
		if (is_noisy(limit, events) && baseline->run_count < 2)
			return too_few_runs(limit, 1, 1);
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

static const char *formula_of(const struct profile *profile, const char *name)
{
	FOR_EACH(metric, profile->metrics)
		if (text_equal(metric->name, name))
			return metric->formula;
	return "";
}

static const char *take_metric_samples(const struct gating *gating, const struct limit *limit,
				       const struct derived *metric, const struct region_pair *pair,
				       struct trial *trial)
{
	const struct profile *before = limit->relative ? gating->comparison->before : NULL;
	unsigned marks = 0;
	if (before && !text_equal(formula_of(before, metric->key), formula_of(gating->profile, metric->key)))
		return "the sides were not measured with the same --metric";
	trial->after = metric_run_values(gating->profile, pair->after, metric->key, &marks);
	trial->before = before ? metric_run_values(before, pair->before, metric->key, &marks) : NULL;
	trial->is_distorted = marks & MARK_DISTORTED;
	trial->repeatability.is_work = metric->is_exact && !(marks & MARK_SCALED);
	if (!trial->after || (before && !trial->before))
		return "the metric has no value";
	FOR_EACH(value, trial->before)
		if (*value < 0)
			return "the metric was negative, so a change in percent means nothing";
	return NULL;
}

static void add_result(struct gating *gating, const struct limit *limit, const struct subject *subject,
		       const struct target *target)
{
	ptrdiff_t index = subject->event;
	const struct derived *metric = index == EVENT_METRIC ? &subject->metric : NULL;
	const struct profile_event *event = index >= 0 ? &gating->profile->events[index] : NULL;
	struct gate_result result = { limit,
				      target->region->name,
				      target->group.name,
				      event    ? event->key
				      : metric ? metric->key
					       : "calls",
				      event			   ? event->unit
				      : metric && metric->is_share ? "share"
								   : "count",
				      GATE_UNMEASURED,
				      why_unmeasured(limit, target),
				      { NAN, NAN, NAN, NAN, NAN, NAN, false, 0 },
				      *pair_of(target),
				      .profile = gating->profile };
	struct trial trial = { .result = arrlenu(gating->results) };
	if (result.reason && is_incidental(target))
		result.outcome = GATE_SKIPPED;
	if (!result.reason)
		result.reason = metric ? take_metric_samples(gating, limit, metric, pair_of(target), &trial)
				       : take_samples(gating, limit, index, pair_of(target), &trial);
	if (!result.reason && !trial.is_distorted && limit->relative &&
	    (event ? !event_name_is_work(event->canonical) : metric && !metric->is_exact)) {
		enum trapped_side side = trapped_side_of(gating->comparison->before, gating->profile, target->region);
		if (side != TRAPPED_ALIKE) {
			result.outcome = GATE_UNJUDGED;
			result.reason = trapped_side_describe(side);
		}
	}
	if (!result.reason && limit->relative && pair_differs_in_set_up(target->region)) {
		result.outcome = GATE_UNJUDGED;
		result.reason = SET_UP_ON_ONE_SIDE;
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
				      { 0 },   .profile = gating->profile };
	arrput(gating->results, result);
}

// --per may be for only some of the regions that a limit matches.
static bool is_without_units(const struct target *target)
{
	const struct region_pair *pair = target->region;
	return !target->is_named && (!pair->after || isnan(pair->after->units)) &&
	       (!pair->before || isnan(pair->before->units));
}

// Such a limit is a mistake of the user's, and no fault of the program's.
static struct error *matches_nothing(const struct limit *limit, const char *region, const struct region_pair *pairs,
				     const char *reason)
{
	struct suggestions suggestions = { .typed = region ? region : "" };
	FOR_EACH(pair, pairs)
		if (region && !text_equal(pair->name, region))
			suggestions_offer(&suggestions, pair->name);
	SCOPED(free) char *nearest = suggestions_finish(&suggestions);
	return error_hint(error_new("the limit '%s' can match nothing: %s", limit->text, reason), "%s",
			  nearest ? nearest : "a limit takes the regions and keys that the table shows");
}

static struct error *add_limit(struct gating *gating, const struct limit *limit, const struct region_pair *pairs)
{
	struct subject subject = subject_of(limit, gating->profile);
	SCOPED(free) char *region = subject.region;
	const char *reason = NULL;
	bool is_judged = false;
	SCOPED(array_free) struct target *targets = targets_of(region, pairs, &reason);
	size_t earlier = arrlenu(gating->results);
	if (targets && limit->basis == BASIS_PER_UNIT)
		reason = "none of its regions has units; measure with --per";
	FOR_EACH(target, targets) {
		if (limit->basis == BASIS_PER_UNIT && is_without_units(target))
			continue;
		add_result(gating, limit, &subject, target);
		is_judged |= arrlast(gating->results).outcome != GATE_SKIPPED;
		reason = target->group.name ? "none of its groups could be judged" : "none of its regions was called";
	}
	// Which keys occur is the program's doing.
	if (arrlenu(gating->results) == earlier && !text_equal(reason, NO_SUCH_KEY))
		return matches_nothing(limit, region, pairs, reason);
	if (!is_judged)
		add_unmatched(gating, limit, reason);
	return NULL;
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
		TRY(subject_check(limit, profile));
	for (size_t i = 0; limits && !comparison && i < arrlenu(profile->regions); i++)
		arrput(alone,
		       ((struct region_pair){ .name = profile->regions[i].name, .after = &profile->regions[i] }));
	struct error *err = NULL;
	FOR_EACH(limit, limits)
		err = err ? err : add_limit(&gating, limit, comparison ? comparison->pairs : alone);
	struct rank_tables *tables = rank_tables_create();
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

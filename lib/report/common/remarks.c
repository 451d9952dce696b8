#include "report/common/remarks.h"

#include "base/text.h"
#include "compare/workload.h"
#include "metric/derived.h"
#include "profile/median.h"
#include "profile/spelling.h"
#include "report/common/by_function.h"
#include "report/common/function_changes.h"
#include "report/common/numbers.h"

static PRINTF_LIKE(2, 3) void add(char ***list, const char *format, ...)
{
	char *text = TEXT_FROM_ARGUMENTS(format);
	arrput(*list, text);
}

bool event_is_shown(const struct profile *profile, size_t event)
{
	return !profile->events[event].hidden;
}

unsigned call_marks(const struct profile *profile, size_t event, unsigned marks)
{
	bool is_distorted = profile_is_translated(profile) && !event_is_translated(&profile->events[event]);
	return is_distorted ? marks | MARK_DISTORTED : marks & ~(unsigned)MARK_DISTORTED;
}

const char *status_words(enum region_status status)
{
	static const char *const texts[] = { "measured", "never called", "its library never loaded", "not found" };
	return texts[status];
}

static void add_imbalance(char ***facts, const struct profile *profile, const struct region_result *region)
{
	const struct figure *time = region->figures;
	double mean = time->total / profile->ranks;
	if (profile->ranks > 1 && mean > 0)
		add(facts, "imbalance over %s ranks: %s to %s, slowest %.2f times the mean (%s)",
		    show_count(profile->ranks).text, show_value(time->rank_min, "ns").text,
		    show_value(time->rank_max, "ns").text, time->rank_max / mean,
		    region->slowest_rank ? region->slowest_rank : "unnamed");
}

char **region_facts(const struct profile *profile, const struct region_result *region, bool with_metrics)
{
	char **facts = NULL;
	const struct figure *time = region->figures;
	SCOPED(array_free) struct derived *all = derived_of(profile, region);
	SCOPED(array_free) double *runs = sorted_known(time->runs);
	FOR_EACH(derived, all)
		if (derived->is_users ? with_metrics : !isnan(derived->value))
			add(&facts, "%s %s", derived->title, show_derived(derived).text);
	if (time->marks & MARK_DISTORTED) // The rest is about time.
		return facts;
	struct time_off_cpu off = region_off_cpu(profile, region);
	if (off.total >= 0 && time->total > 0)
		add(&facts, "%s", show_off_cpu(off, time->total).text);
	if (!region->slowest && region->outermost > 1 && region->slowest_call > 0 && profile->run_count == 1 &&
	    profile->ranks == 1)
		add(&facts, "slowest was call %s, on thread %.0f", show_count(region->slowest_call).text,
		    region->slowest_tid);
	if (arrlen(runs) > 1)
		add(&facts, "runs took %s to %s", show_value(*runs, "ns").text, show_value(arrlast(runs), "ns").text);
	add_imbalance(&facts, profile, region);
	return facts;
}

char *costs_per_unit(const struct profile *profile, const struct region_result *region)
{
	if (isnan(region->units))
		return NULL;
	if (region_is_benchmark(region))
		return text_format("the figures are those of one iteration, of %s that were run in a round",
				   show_count(rint(region->iterations)).text);
	const char *per = region->per ? region->per : "the units";
	if (!(region->units > 0))
		return text_format("no cost per unit, as the sum of %s is 0", per);
	char *text = text_format("per unit of %s (%s in all)", per, show_value(region->units, "count").text);
	const char *separator = ":";
	for (size_t i = 0; i < arrlenu(profile->events); i++) {
		if (!event_is_shown(profile, i) || (i && !(region->figures[i].total > 0)))
			continue;
		text_append(
			&text, "%s %s %s", separator, profile->events[i].key,
			show_rate(cost_per_unit(region, i), profile->events[i].unit, marks_per_unit(region, i)).text);
		separator = ",";
	}
	return text;
}

static void add_scaling(char ***remarks, const struct profile *profile, const struct region_result *region)
{
	double least = NAN, most = NAN;
	SCOPED(free) char *names = NULL;
	for (size_t i = 0; i < arrlenu(region->figures); i++) {
		if (!(region->figures[i].marks & MARK_SCALED) || !event_is_shown(profile, i) ||
		    (isnan(region->figures[i].counted) && !isnan(region->figures[i].sampled)))
			continue;
		text_append(&names, "%s%s", names ? ", " : "", profile->events[i].key);
		least = fmin(least, floor(100 * region->figures[i].counted));
		most = fmax(most, floor(100 * region->figures[i].counted));
	}
	SCOPED(free) char *share = least < most ? text_format("%.0f to %.0f", least, most) : text_format("%.0f", least);
	if (names)
		add(remarks, "scaled, as they were counted %s%% of the time (--passes is exact): %s", share, names);
}

static void add_missed_turns(char ***remarks, const struct profile *profile, const struct region_result *region)
{
	SCOPED(free) char *names = NULL;
	for (size_t i = 0; i < arrlenu(region->figures); i++)
		if (isnan(region->figures[i].total) && region->figures[i].counted == 0 && event_is_shown(profile, i))
			text_append(&names, "%s%s", names ? ", " : "", profile->events[i].key);
	if (names)
		add(remarks, "unavailable, as they had no turn on the counters (--passes is exact): %s", names);
}

static void add_sampling(char ***remarks, const struct profile *profile, const struct region_result *region)
{
	double share = NAN;
	SCOPED(free) char *names = NULL;
	for (size_t i = 0; i < arrlenu(region->figures); i++) {
		if (isnan(region->figures[i].sampled) || !event_is_shown(profile, i))
			continue;
		text_append(&names, "%s%s", names ? ", " : "", profile->events[i].key);
		share = fmin(share, region->figures[i].sampled);
	}
	if (share == 0)
		add(remarks, "not read for any of its calls, as that is slow here: %s", names);
	else if (share < 1)
		add(remarks, "scaled, as they were read for %.*f%% of the calls: %s",
		    share < 0.1 ? (int)-floor(log10(share)) - 1 : 0, share < 0.99 ? 100 * share : 99, names);
	else if (names)
		add(remarks, "estimated, as they were not read for all the calls inside it: %s", names);
}

char **region_remarks(const struct profile *profile, const struct region_result *region)
{
	char **remarks = NULL;
	SCOPED(free) char *aliases = strings_join(region->aliases, ", ");
	if (*aliases)
		add(&remarks, "shares its code with %s, whose calls count too", aliases);
	add_scaling(&remarks, profile, region);
	add_missed_turns(&remarks, profile, region);
	add_sampling(&remarks, profile, region);
	if (region->calls_without_units > 0)
		add(&remarks, "%s call%s no units that could be read, so the costs per unit are too high",
		    show_count(region->calls_without_units).text, region->calls_without_units == 1 ? " had" : "s had");
	if (region->outermost < region->calls)
		add(&remarks, "recursive: the mean and the percentiles are of the outermost calls, while /call in "
			      "comparisons and "
			      "limits divides by every call");
	if (region->migrated > 0)
		add(&remarks, "of the calls that ended on another thread, only the time is kept");
	if (region->callers_are_missing)
		add(&remarks, MISSING_CALLERS_NOTE);
	FOR_EACH(note, region->notes)
		add(&remarks, "%s%s", text_equal(*note, PROBE_COST_NOTE) ? "warning: " : "", *note);
	return remarks;
}

char *group_title(const char *region, const char *key)
{
	SCOPED(free) char *shown = key ? spell_for_people(key) : NULL;
	return key ? text_format("%s[%s]", region, shown) : text_copy(region);
}

char *row_title(const struct change_row *row)
{
	return text_format("%s%s%s", row->event, row->is_of_iteration ? "/iteration" : basis_suffixes[row->basis],
			   row->is_recursive ? " (recursive too)" : "");
}

const char *pair_absence(const struct region_pair *pair)
{
	return pair->rows ? NULL : !pair->after ? "vanished" : !pair->before ? "new" : "missing";
}

struct row_kinds {
	bool at_face_value, tolerant, inconclusive, bounded, recursive;
};

static void note_kinds(const struct region_pair *pairs, struct row_kinds *has)
{
	FOR_EACH(pair, pairs) {
		FOR_EACH(row, pair->rows) {
			has->at_face_value |= row->change.at_face_value;
			has->recursive |= row->is_recursive;
			has->tolerant |= row->change.tolerance > 0;
			has->inconclusive |= row->verdict == VERDICT_INCONCLUSIVE;
			has->bounded |= !row->change.at_face_value && row->change.low < row->change.high;
		}
		note_kinds(pair->groups, has);
	}
}

char **comparison_remarks(const struct comparison *comparison)
{
	char **remarks = NULL;
	struct row_kinds has = { 0 };
	note_kinds(comparison->pairs, &has);
	if (has.bounded)
		add(&remarks,
		    "Medians; the intervals hold together with %.0f%% confidence, corrected for %zu noisy rows.",
		    100 * FAMILY_CONFIDENCE, comparison->family);
	if (has.bounded && comparison->group_family)
		add(&remarks, "The groups are corrected apart, for their %zu noisy rows.", comparison->group_family);
	if (has.at_face_value)
		add(&remarks, "* A count of work, taken at face value: there are too few runs to see its noise.");
	if (has.recursive)
		add(&remarks,
		    "A cost per call that says \"recursive too\" divides by every call, so it is less than the "
		    "mean, which is of the outermost calls.");
	if (comparison->sampled)
		add(&remarks,
		    "Sampled times; the intervals are the sampling error, and hold together with %.0f%% confidence. "
		    "They "
		    "leave out how runs differ.",
		    100 * FAMILY_CONFIDENCE);
	if (profile_has_benchmarks(comparison->after))
		add(&remarks, "%s Their counts have a tolerance of %g%%.", BENCHMARKS_REMARK, 100 * HARDWARE_TOLERANCE);
	else if (has.tolerant)
		add(&remarks,
		    "A CPU's count of instructions or branches has a tolerance: %g%%, plus %d, plus the change in page "
		    "faults.",
		    100 * HARDWARE_TOLERANCE, HARDWARE_TOLERANCE_FLOOR);
	if (has.inconclusive)
		add(&remarks, "An inconclusive row suggests how many runs a side (-n) would settle it.");
	char *counting =
		counting_remark(profile_is_translated(comparison->after) ? comparison->after : comparison->before);
	if (counting)
		arrput(remarks, counting);
	FOR_EACH(warning, comparison->warnings)
		add(&remarks, "warning: %s", *warning);
	return remarks;
}

char *gate_describe(const struct gate_result *result)
{
	const struct change *change = &result->change;
	enum basis basis = result->limit->basis;
	SCOPED(free) char *subject = result->region ? group_title(result->region, result->key) : NULL;
	char *text = text_format("'%s' %s%s%s: ", result->limit->text,
				 gate_failed(result)		    ? "failed"
				 : result->outcome == GATE_UNJUDGED ? "was not judged"
				 : gate_is_doubtful(result)	    ? "passed only for being too noisy to tell"
								    : gate_outcome_names[result->outcome],
				 subject ? " for " : "", subject ? subject : "");
	if (result->reason) {
		text_append(&text, "%s", result->reason);
		return text;
	}
	const struct region_result *region = result->pair.after;
	bool is_benchmark = region_is_benchmark(region);
	SCOPED(free)
	char *title = row_title(&(struct change_row){
		.event = result->event,
		.basis = basis,
		.is_recursive = basis == BASIS_PER_CALL && region->outermost < region->calls,
		.is_of_iteration = is_benchmark && profile_find_event(result->profile, result->event) >= 0 });
	text_append(&text, "%s ", title);
	basis = is_benchmark && !text_equal(result->unit, "share") ? BASIS_PER_UNIT : basis;
	if (result->limit->relative)
		text_append(&text, "went from %s to %s, %s", show_on_basis(change->before, result->unit, 0, basis).text,
			    show_on_basis(change->after, result->unit, 0, basis).text,
			    show_change(change->estimate, BASIS_TOTAL).text);
	else
		text_append(&text, "is %s", show_on_basis(change->after, result->unit, 0, basis).text);
	if (change->low < change->high && result->limit->relative)
		text_append(&text, " %s", show_interval(change, BASIS_TOTAL).text);
	else if (change->low < change->high)
		text_append(&text, " [%s, %s]", show_on_basis(change->low, result->unit, 0, basis).text,
			    show_on_basis(change->high, result->unit, 0, basis).text);
	text_append(&text, "%s", change->at_face_value ? ", at face value" : "");
	text_append(&text, "%s", change->tolerance > 0 && !is_benchmark ? " with a hardware counter's tolerance" : "");
	bool counts_work = result->limit->relative && profile_find_event(result->profile, result->event) >= 0;
	SCOPED(free)
	char *uneven = counts_work && result->outcome == GATE_EXCEEDED
			       ? pair_uneven_work(result->profile, &result->pair, basis)
			       : NULL;
	if (uneven)
		text_append(&text, "; %s", uneven);
	SCOPED(free) char *blame = gate_blame(result);
	if (blame)
		text_append(&text, "; %s", blame);
	return text;
}

char *gates_summary(const struct gate_result *gates)
{
	size_t counts[GATE_OUTCOME_COUNT] = { 0 };
	size_t doubtful = 0;
	FOR_EACH(gate, gates) {
		counts[gate->outcome]++;
		doubtful += gate_is_doubtful(gate);
	}
	char *text = text_format("Gates: %zu passed, %zu failed", counts[GATE_PASSED],
				 counts[GATE_EXCEEDED] + counts[GATE_UNMEASURED]);
	if (doubtful)
		text_append(&text, " (%zu passed only for being too noisy to tell; try more runs)", doubtful);
	if (counts[GATE_SKIPPED])
		text_append(&text, ", %zu skipped (a glob's matches that are new or never called)",
			    counts[GATE_SKIPPED]);
	if (counts[GATE_UNJUDGED])
		text_append(&text, ", %zu unjudged (the sides were not measured alike)", counts[GATE_UNJUDGED]);
	return text;
}

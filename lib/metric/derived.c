#include "metric/derived.h"

#include "base/text.h"
#include "metric/formula.h"

enum { SHORTEST_TRUSTED_CALL = 20 * 1000 }; // Nanoseconds: about what a stop takes, and caches need to recover from it.

static const struct {
	const char *key, *title, *numerator, *denominator;
} ratios[] = {
	{ "ipc", "IPC", "instructions", "cycles" },
	{ "branch-miss-rate", "branch misses", "branch-misses", "branches" },
	{ "cache-miss-rate", "cache misses", "cache-misses", "cache-references" },
	{ "L1-dcache-miss-rate", "L1d misses", "L1-dcache-load-misses", "L1-dcache-loads" },
	{ "L1-icache-miss-rate", "L1i misses", "L1-icache-load-misses", "L1-icache-loads" },
	{ "LLC-miss-rate", "LLC misses", "LLC-load-misses", "LLC-loads" },
	{ "dTLB-miss-rate", "dTLB misses", "dTLB-load-misses", "dTLB-loads" },
	{ "iTLB-miss-rate", "iTLB misses", "iTLB-load-misses", "iTLB-loads" },
};

struct totals_scope {
	const struct profile *profile;
	const struct region_result *region;
	ptrdiff_t run;
	unsigned marks;
	bool is_noisy;
};

static double total_at(struct totals_scope *scope, ptrdiff_t event)
{
	const struct figure *figure = &scope->region->figures[event];
	const struct profile_event *facts = &scope->profile->events[event];
	scope->marks |= figure->marks;
	scope->is_noisy |= !event_name_is_work(facts->canonical) || figure->marks & MARK_SCALED ||
			   (facts->method && text_equal(facts->method, "hardware-counter"));
	return scope->run >= 0 && scope->run < arrlen(figure->runs) ? figure->runs[scope->run] : figure->total;
}

static bool find_total(void *context, struct formula_name name, double *out)
{
	struct totals_scope *scope = context;
	ptrdiff_t event = profile_find_event(scope->profile, name.text);
	const struct region_result *region = scope->region;
	bool has_run = scope->run >= 0 && scope->run < arrlen(region->call_runs);
	*out = event >= 0 ? total_at(scope, event) : has_run ? region->call_runs[scope->run] : region->calls;
	return event >= 0 || !strcasecmp(name.text, "calls");
}

// With the same modifiers as the numerator, such as ":uk".
static bool find_pair(const struct profile *profile, const char *numerator, const char *denominator, ptrdiff_t pair[2])
{
	size_t length = strlen(numerator);
	FOR_EACH(event, profile->events) {
		if (strncmp(event->canonical, numerator, length) != 0 ||
		    (event->canonical[length] && event->canonical[length] != ':'))
			continue;
		SCOPED(free) char *other = text_format("%s%s", denominator, event->canonical + length);
		pair[0] = event - profile->events;
		pair[1] = profile_find_event(profile, other);
		if (pair[1] >= 0)
			return true;
	}
	return false;
}

struct derived *derived_of(const struct profile *profile, const struct region_result *region)
{
	return derived_in_run(profile, region, -1);
}

struct derived *derived_in_run(const struct profile *profile, const struct region_result *region, ptrdiff_t run)
{
	struct derived *all = NULL;
	for (size_t i = 0; i < COUNT_OF(ratios); i++) {
		struct totals_scope scope = { profile, region, .run = run };
		ptrdiff_t pair[2];
		if (!find_pair(profile, ratios[i].numerator, ratios[i].denominator, pair))
			continue;
		double above = total_at(&scope, pair[0]), below = total_at(&scope, pair[1]);
		arrput(all, ((struct derived){ ratios[i].key, ratios[i].title, below > 0 ? above / below : NAN,
					       scope.marks, i > 0, false, !scope.is_noisy }));
	}
	FOR_EACH(metric, profile->metrics) {
		struct totals_scope scope = { profile, region, .run = run };
		double value;
		if (failed(formula_evaluate(metric->formula, (struct formula_scope){ find_total, &scope }, &value)))
			value = NAN;
		arrput(all, ((struct derived){ metric->name, metric->name, value, scope.marks, false, true,
					       !scope.is_noisy }));
	}
	return all;
}

// The event that tells a thread's time on a CPU, or -1.
static ptrdiff_t thread_clock(const struct profile *profile)
{
	return profile->scope && text_equal(profile->scope, "thread") ? profile_find_event(profile, "task-clock") : -1;
}

// Where the parts do not add up to the total, they give only the proportion.
static struct time_off_cpu divided(double total, struct off_cpu parts)
{
	double sum = parts.blocked + parts.preempted;
	total = isnan(total) ? sum : fmax(total, 0);
	if (isnan(sum))
		return (struct time_off_cpu){ total, { NAN, NAN, false } };
	if (sum != total) {
		parts.blocked = sum > 0 ? fmin(total, rint(total * (parts.blocked / sum))) : 0;
		parts.preempted = total - parts.blocked;
	}
	return (struct time_off_cpu){ total, parts };
}

struct time_off_cpu region_off_cpu(const struct profile *profile, const struct region_result *region)
{
	ptrdiff_t clock = thread_clock(profile);
	if (clock >= 0 && region->figures[clock].marks & MARK_PARTIAL)
		return (struct time_off_cpu){ NAN, { NAN, NAN, false } };
	// After --repeat, the time and the clock may be those of different runs.
	bool uses_parts = clock < 0 || (region->figures->runs && !isnan(region->off_cpu.blocked));
	return divided(uses_parts ? NAN : region->figures->total - region->figures[clock].total, region->off_cpu);
}

struct time_off_cpu call_off_cpu(const struct profile *profile, const double *totals, struct off_cpu parts)
{
	ptrdiff_t clock = thread_clock(profile);
	return divided(clock < 0 ? NAN : *totals - totals[clock], parts);
}

double cost_per_unit(const struct region_result *region, size_t event)
{
	return region->units > 0 ? region->figures[event].total / region->units : NAN;
}

unsigned marks_per_unit(const struct region_result *region, size_t event)
{
	return region->figures[event].marks | (region->calls_without_units > 0 ? MARK_APPROXIMATE : 0);
}

static double count_named(void *context, const char *name)
{
	struct totals_scope *scope = context;
	FOR_EACH(event, scope->profile->events)
		if (text_equal(event->key, name))
			return total_at(scope, event - scope->profile->events);
	return NAN;
}

static double count_of_work(struct totals_scope *scope, enum code_event work)
{
	ptrdiff_t event = profile_find_event(scope->profile, code_event_names[work]);
	return event < 0 ? NAN : total_at(scope, event);
}

static bool has_level_1_counts(const struct topdown_model *model, struct count_source source)
{
	SCOPED(array_free) const struct term **terms = topdown_events(model, 1);
	FOR_EACH(term, terms)
		if (isnan(source.count(source.context, (*term)->text)))
			return false;
	return true;
}

static void find_flaw(const struct topdown_model *model, struct count_source source, struct breakdown *breakdown)
{
	bool scaled = breakdown->marks & MARK_SCALED;
	if (!has_level_1_counts(model, source)) {
		breakdown->flaw = "its events never had a turn on the counters";
		breakdown->remedy = "try --passes";
		return;
	}
	breakdown->flaw = topdown_flaw(model, source, breakdown->shares, scaled || breakdown->too_short);
	if (breakdown->flaw)
		breakdown->remedy = breakdown->too_short ? "these calls are too short, so measure a caller"
				    : scaled		 ? "the events took turns, so try --passes"
							 : "a hypervisor may be filtering the events";
}

bool breakdown_of(const struct profile *profile, const struct region_result *region, ptrdiff_t run,
		  struct breakdown *out)
{
	const struct topdown_model *model = topdown_model_named(profile->topdown);
	struct totals_scope scope = { profile, region, .run = run };
	if (!model || region->status != STATUS_MEASURED)
		return false;
	struct count_source source = { count_named, &scope };
	*out = (struct breakdown){ 0 };
	topdown_evaluate(model, profile->topdown_level >= 2 ? 2 : 1, source, out->shares);
	out->too_short = region->figures->total < SHORTEST_TRUSTED_CALL * region->calls;
	out->marks = scope.marks | (out->too_short ? MARK_APPROXIMATE : 0);
	find_flaw(model, source, out);
	if (out->flaw) {
		out->marks |= MARK_UNAVAILABLE;
		for (size_t node = 0; node < NODE_COUNT; node++)
			out->shares[node] = NAN;
	}
	out->bottleneck = topdown_bottleneck(model, out->shares);
	out->advice = out->bottleneck < NODE_COUNT ? topdown_nodes[out->bottleneck].advice : NULL;
	return true;
}

static const char *const simulated_advice[NODE_COUNT] = {
	[NODE_FRONTEND] =
		"The code does not stay in the simulated L1i: annotate --sort-key sim-l1i-misses shows where.",
	[NODE_BAD_SPECULATION] = "Branches are guessed wrong: annotate --sort-key sim-branch-misses shows which.",
	[NODE_BACKEND] = "Data misses and slow instructions cost the most: annotate --sort-key sim-cycles shows where.",
	[NODE_RETIRING] = "Little is lost to misses: to go faster, run fewer instructions.",
};

static bool simulated_breakdown_of(const struct profile *profile, const struct region_result *region,
				   struct breakdown *out)
{
	struct totals_scope scope = { profile, region, .run = -1 };
	double cycles = count_of_work(&scope, CODE_SIM_CYCLES);
	double retiring = count_of_work(&scope, CODE_INSTRUCTIONS) * (CYCLES_PER_INSTRUCTION);
	double frontend = count_of_work(&scope, CODE_L1I_MISSES) * (CYCLES_PER_L1I_MISS);
	double speculation = count_of_work(&scope, CODE_BRANCH_MISSES) * (CYCLES_PER_BRANCH_MISS);
	// Partial totals need not be of the same work, as when only some of the merged profiles were simulated.
	if (!(cycles > 0) || isnan(retiring + frontend + speculation) || scope.marks & MARK_PARTIAL)
		return false;
	cycles = fmax(cycles, retiring + frontend + speculation); // Medians may be those of different runs.
	*out = (struct breakdown){ .marks = scope.marks, .is_simulated = true };
	for (size_t node = 0; node < NODE_COUNT; node++)
		out->shares[node] = NAN;
	out->shares[NODE_RETIRING] = retiring / cycles;
	out->shares[NODE_FRONTEND] = frontend / cycles;
	out->shares[NODE_BAD_SPECULATION] = speculation / cycles;
	out->shares[NODE_BACKEND] = (cycles - retiring - frontend - speculation) / cycles;
	out->bottleneck = topdown_bottleneck(&(struct topdown_model){ 0 }, out->shares);
	out->advice = simulated_advice[out->bottleneck];
	return true;
}

bool any_breakdown_of(const struct profile *profile, const struct region_result *region, struct breakdown *out)
{
	return breakdown_of(profile, region, -1, out) || (profile->caches.line && region->status == STATUS_MEASURED &&
							  simulated_breakdown_of(profile, region, out));
}

char *breakdown_absence(const struct breakdown *breakdown)
{
	return breakdown->flaw ? text_format("unavailable, as %s; %s", breakdown->flaw, breakdown->remedy) : NULL;
}

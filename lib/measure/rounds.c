// A round costs its set-up and its iterations. The set-up is the same in each round of a benchmark, so the difference
// between a long round and a short one is that of their iterations alone, however many the clock allowed.
#include "measure/rounds.h"

#include "base/text.h"
#include "profile/median.h"

// The short round has at most this share of the long one's iterations, so that their noise is not magnified.
static const double SHORT_SHARE = 0.25;
// A round with a smaller share of the longest one's iterations is too short to stand in for it.
static const double STAND_IN_SHARE = 0.01;

struct round {
	char *name;	   // NULL until it is known.
	double iterations; // NaN likewise.
	uint64_t began, ended;
	double *totals; // array, by event. NULL for a context.
	unsigned marks;
	bool holds_others; // As a Go benchmark does that only starts its sub-benchmarks.
};

// `option` is REGION:VALUE, or NULL.
static const char *value_called(const struct ended_call *call, const char *option)
{
	FOR_EACH(value, call->values)
		if (option && text_equal(value->name, strchr(option, ':') + 1))
			return value->text;
	return NULL;
}

static double number_called(const struct ended_call *call, const char *name)
{
	const char *text = value_called(call, name);
	uint64_t number;
	return text && text_to_u64(text, 10, &number) ? (double)number : NAN;
}

static char *benchmark_name(const struct harness *harness, const struct ended_call *call)
{
	char *name = text_copy(value_called(call, harness->name));
	const char *arguments = value_called(call, harness->arguments);
	if (name && arguments && *arguments)
		text_append(&name, "/%s", arguments);
	return name;
}

void rounds_add(struct rounds *rounds, const char *region, const struct ended_call *call)
{
	bool is_context = !text_equal(region, ROUND_LABEL);
	struct round round = { .name = benchmark_name(rounds->harness, call),
			       .iterations = number_called(call, rounds->harness->iterations),
			       .began = call->began,
			       .ended = call->ended,
			       .marks = call->marks };
	// A round that was cut short has not made its iterations.
	for (size_t i = 0; !is_context && i < rounds->event_count; i++)
		arrput(round.totals, text_equal(call->ending, "returned") ? call->totals[i] : NAN);
	arrput(rounds->all, round);
}

// A round comes before the context that ends with it.
static int compare_ends(const void *left, const void *right)
{
	const struct round *a = left, *b = right;
	return a->ended != b->ended ? ORDER(a->ended, b->ended) : ORDER(!a->totals, !b->totals);
}

// Each round is as the latest contexts have said.
static void describe_by_earlier(struct round *all)
{
	const char *name = NULL;
	double iterations = NAN;
	FOR_EACH(round, all) {
		if (round->totals) {
			round->name = text_copy(name);
			round->iterations = iterations;
		} else if (round->name) {
			name = round->name;
		} else {
			iterations = round->iterations;
		}
	}
}

// Each context describes the rounds that have ended since the context before it.
static void describe_by_enclosing(struct round *all)
{
	size_t first = 0;
	for (size_t i = 0; i < arrlenu(all); i++) {
		const struct round *context = &all[i];
		if (context->totals)
			continue;
		bool holds_others = first && all[first - 1].ended > context->began && all[first - 1].name &&
				    context->name && !text_equal(all[first - 1].name, context->name) &&
				    all[first - 1].began > context->began;
		for (struct round *round = all + first; round < context; round++) {
			free(round->name);
			round->name = text_copy(context->name);
			round->iterations = isnan(context->iterations) ? round->iterations : context->iterations;
			round->holds_others = holds_others;
		}
		first = i + 1;
	}
}

struct benchmark {
	char *name;
	const struct round **rounds; // array
};

struct namesakes {
	char *key;
	struct {
		size_t latest, count;
		double iterations; // Of the latest round.
	} value;
};

static struct benchmark *benchmarks_of(const struct rounds *rounds)
{
	const struct harness *harness = rounds->harness;
	struct benchmark *benchmarks = NULL;
	struct namesakes *names = NULL;
	FOR_EACH(round, rounds->all) {
		if (!round->totals || !round->name || !(round->iterations > 0) || round->holds_others ||
		    (harness->own_benchmark && text_equal(round->name, harness->own_benchmark)))
			continue;
		if (shgeti(names, round->name) < 0)
			shputs(names, ((struct namesakes){ .key = round->name }));
		struct namesakes *same = shgetp(names, round->name);
		struct benchmark *latest = same->value.count && benchmarks ? &benchmarks[same->value.latest] : NULL;
		if (!latest || (harness->rounds_only_grow && round->iterations < same->value.iterations)) {
			char *name = text_copy(round->name);
			if (++same->value.count > 1)
				text_append(&name, "#%zu", same->value.count);
			same->value.latest = arrlenu(benchmarks);
			arrput(benchmarks, ((struct benchmark){ name, NULL }));
			latest = &arrlast(benchmarks);
		}
		same->value.iterations = round->iterations;
		arrput(latest->rounds, round);
	}
	shfree(names);
	return benchmarks;
}

// The iterations of the longest and the shortest round that has the event and at most `most` of them. NaN for none.
struct extent {
	double longest, shortest;
};

static struct extent extent_of(const struct benchmark *benchmark, size_t event, double most)
{
	struct extent extent = { NAN, NAN };
	FOR_EACH(round, benchmark->rounds)
		if (!isnan((*round)->totals[event]) && (*round)->iterations <= most)
			extent = (struct extent){ fmax(extent.longest, (*round)->iterations),
						  fmin(extent.shortest, (*round)->iterations) };
	return extent;
}

// Threads and repetitions make several rounds of one length.
static double cost_of_rounds(const struct benchmark *benchmark, size_t event, double iterations, unsigned *marks)
{
	SCOPED(array_free) double *costs = NULL;
	FOR_EACH(round, benchmark->rounds) {
		if ((*round)->iterations != iterations || isnan((*round)->totals[event]))
			continue;
		arrput(costs, (*round)->totals[event]);
		*marks |= event ? (*round)->marks & ~(unsigned)MARK_DISTORTED : 0;
	}
	return median_of(costs);
}

// `all` is the extent of all its rounds. NaN if too few of them have the event.
static double cost_of_iteration(const struct benchmark *benchmark, size_t event, struct extent all, unsigned *marks)
{
	struct extent counted = extent_of(benchmark, event, INFINITY);
	if (!(counted.longest >= STAND_IN_SHARE * all.longest))
		return NAN;
	double cost = cost_of_rounds(benchmark, event, counted.longest, marks);
	if (all.longest == all.shortest)
		return cost / all.longest;
	// The first round is the last choice, as it also pays for what is done only once.
	double few = fmax(extent_of(benchmark, event, SHORT_SHARE * counted.longest).longest, counted.shortest);
	if (few == counted.longest)
		return NAN;
	return fmax(0, cost - cost_of_rounds(benchmark, event, few, marks)) / (counted.longest - few);
}

static void add_benchmark(struct profile *profile, const struct benchmark *benchmark, bool has_set_up)
{
	struct region_result *region = profile_add_region(profile, benchmark->name);
	struct extent all = extent_of(benchmark, 0, INFINITY);
	region->status = STATUS_MEASURED;
	region->calls = region->outermost = region->units = 1;
	region->unwound = region->unfinished = region->migrated = region->trapped_crossings = 0;
	region->iterations = isnan(all.longest) ? 0 : all.longest;
	region->per = text_copy("iterations");
	region->pattern = text_copy("*"); // So that a limit skips a benchmark that is new.
	if (has_set_up && all.longest == all.shortest)
		arrput(region->notes, text_copy(SET_UP_NOTE));
	for (size_t i = 0; i < arrlenu(profile->events); i++) {
		struct figure *figure = &region->figures[i];
		figure->marks = 0;
		figure->total = figure->self = cost_of_iteration(benchmark, i, all, &figure->marks);
		if (profile_is_translated(profile) && !event_is_translated(&profile->events[i]))
			figure->marks |= MARK_DISTORTED;
		if (!isnan(figure->total))
			continue;
		figure->marks = MARK_UNAVAILABLE;
		if (!text_equal(profile->events[i].method, "unavailable"))
			strings_add_once(&region->notes,
					 "too few of its rounds were counted from start to end; for Go, "
					 "-test.cpu=1 keeps a round on one thread");
	}
}

void rounds_to_regions(struct rounds *rounds, struct profile *profile)
{
	FOR_EACH(region, profile->regions)
		region_result_release(region);
	arrfree(profile->regions);
	tree_free(TAKE(profile->tree));
	SORT(rounds->all, compare_ends);
	(rounds->harness->context_comes_first ? describe_by_earlier : describe_by_enclosing)(rounds->all);
	SCOPED(array_free) struct benchmark *benchmarks = benchmarks_of(rounds);
	FOR_EACH(benchmark, benchmarks) {
		add_benchmark(profile, benchmark, rounds->harness->rounds_have_set_up);
		free(benchmark->name);
		arrfree(benchmark->rounds);
	}
}

void rounds_release(struct rounds *rounds)
{
	FOR_EACH(round, rounds->all) {
		free(round->name);
		arrfree(round->totals);
	}
	arrfree(rounds->all);
}

#include "profile/merge.h"

#include "base/text.h"
#include "profile/code_merge.h"
#include "profile/tree_merge.h"

static double sum_of_known(double a, double b)
{
	return isnan(a) ? b : isnan(b) ? a : a + b;
}

static void add_strings(char ***into, char *const *from)
{
	FOR_EACH(text, from)
		strings_add_once(into, *text);
}

// `from` is NULL where the other profile lacks the event.
static void merge_figure(struct figure *into, bool into_ran, const struct figure *from, bool from_ran)
{
	if ((into_ran && isnan(into->total)) != (from_ran && (!from || isnan(from->total))) && into_ran && from_ran)
		into->marks |= MARK_PARTIAL;
	arrfree(into->runs);
	into->rank_min = from ? fmin(into->rank_min, from->rank_min) : into->rank_min;
	if (!from || (!from_ran && into_ran))
		return;
	if (from_ran && !into_ran)
		into->total = into->self = NAN;
	into->total = sum_of_known(into->total, from->total);
	into->self = sum_of_known(into->self, from->self);
	into->rank_max = fmax(into->rank_max, from->rank_max);
	into->min = fmin(into->min, from->min);
	into->max = fmax(into->max, from->max);
	into->counted = fmin(into->counted, from->counted);
	into->sampled = fmin(into->sampled, from->sampled);
	into->marks |= from->marks;
	if (!isnan(into->total))
		into->marks &= ~(unsigned)MARK_UNAVAILABLE;
	histogram_merge(&into->histogram, &from->histogram);
	figure_set_percentiles(into);
}

// `sources` gives, for each event of `into`, its index in `from` or -1.
static void merge_region(struct region_result *into, const struct region_result *from, const ptrdiff_t *sources)
{
	if (from->figures->max > into->figures->max || isnan(into->figures->max)) {
		into->slowest_call = from->slowest_call;
		into->slowest_tid = from->slowest_tid;
	}
	if (from->figures->rank_max > into->figures->rank_max || isnan(into->figures->rank_max)) {
		free(into->slowest_rank);
		into->slowest_rank = text_copy(from->slowest_rank);
	}
	for (size_t i = 0; i < arrlenu(into->figures); i++)
		merge_figure(&into->figures[i], into->status == STATUS_MEASURED,
			     sources[i] < 0 ? NULL : &from->figures[sources[i]], from->status == STATUS_MEASURED);
	FOR_EACH(thread, from->threads) {
		struct thread_result *copy = region_add_thread(into);
		*copy = (struct thread_result){
			thread->pid,  thread->tid, thread->calls, thread->outermost, text_copy(thread->name),
			copy->totals, copy->selves
		};
		for (size_t i = 0; i < arrlenu(into->figures); i++) {
			copy->totals[i] = sources[i] < 0 ? NAN : thread->totals[sources[i]];
			copy->selves[i] = sources[i] < 0 ? NAN : thread->selves[sources[i]];
		}
	}
	if (into->status == STATUS_MEASURED && from->status == STATUS_MEASURED && !into->functions != !from->functions)
		strings_add_once(&into->notes, "its functions are those of the profiles that were made with --count");
	code_functions_merge(&into->functions, from->functions);
	into->status = LESSER(into->status, from->status);
	into->calls = sum_of_known(into->calls, from->calls);
	into->outermost = sum_of_known(into->outermost, from->outermost);
	into->unwound = sum_of_known(into->unwound, from->unwound);
	into->unfinished = sum_of_known(into->unfinished, from->unfinished);
	into->migrated = sum_of_known(into->migrated, from->migrated);
	into->skipped = sum_of_known(into->skipped, from->skipped);
	into->probe_time = sum_of_known(into->probe_time, from->probe_time);
	into->trapped_crossings = sum_of_known(into->trapped_crossings, from->trapped_crossings);
	into->inlined_copies = fmax(into->inlined_copies, from->inlined_copies);
	arrfree(into->call_runs);
	if (!into->location)
		into->location = text_copy(from->location);
	if (!into->pattern)
		into->pattern = text_copy(from->pattern);
	add_strings(&into->files, from->files);
	add_strings(&into->aliases, from->aliases);
	add_strings(&into->notes, from->notes);
}

static void merge_header(struct profile *into, const struct profile *from)
{
	into->elapsed = sum_of_known(into->elapsed, from->elapsed);
	into->run_count = 1;
	into->ranks += from->ranks;
	into->exit_status = fmax(into->exit_status, from->exit_status);
	free(TAKE(into->rank));
	add_strings(&into->notes, from->notes);
	if (into->cpu && from->cpu && !text_equal(into->cpu, from->cpu))
		strings_add_once(&into->notes, "these profiles come from different CPUs");
	FOR_EACH(file, from->files) {
		const struct profile_file *have = profile_find_file(into, file->path);
		if (have && have->build_id && file->build_id && !text_equal(have->build_id, file->build_id))
			strings_add_once(&into->notes, "these profiles come from different builds");
	}
	profile_add_files(into, from);
}

// `from` may be NULL.
static void merge_samples(struct profile *profile, const struct samples *from)
{
	if (!from)
		return;
	if (!profile->samples) {
		profile->samples = NEW(struct samples);
		*profile->samples = (struct samples){ .method = text_copy(from->method),
						      .frequency = from->frequency,
						      .over = from->over,
						      .in_kernel = from->in_kernel,
						      .regions = strings_copy(from->regions) };
	}
	struct samples *into = profile->samples;
	bool has_same_calls = into->over == from->over || (isnan(into->over) && isnan(from->over));
	bool is_alike = into->frequency == from->frequency && into->in_kernel == from->in_kernel && has_same_calls &&
			arrlen(into->regions) == arrlen(from->regions);
	FOR_EACH(region, from->regions)
		is_alike &= strings_contain(into->regions, *region);
	if (!is_alike)
		strings_add_once(
			&profile->notes,
			"these profiles were sampled with different options, so the shares weigh them unequally");
	uint32_t first = (uint32_t)arrlen(into->functions);
	FOR_EACH(function, from->functions)
		arrput(into->functions, ((struct sampled_function){ .name = text_copy(function->name),
								    .file = text_copy(function->file),
								    .is_no_spec = function->is_no_spec }));
	FOR_EACH(stack, from->stacks) {
		arrput(into->stacks, ((struct sampled_stack){ COPY_OF(stack->frames), stack->count }));
		FOR_EACH(frame, arrlast(into->stacks).frames)
			*frame += first;
	}
	into->over = has_same_calls ? into->over : NAN;
	into->calls += has_same_calls ? from->calls : NAN;
	into->slow_calls += has_same_calls ? from->slow_calls : NAN;
	into->lost += from->lost;
	into->cut_short += from->cut_short;
	samples_settle(into);
}

void profile_name_rank(struct profile *profile, const char *name)
{
	FOR_EACH(region, profile->regions) {
		if (!region->slowest_rank)
			region->slowest_rank = profile->rank ? text_format("rank %s", profile->rank) : text_copy(name);
		FOR_EACH(figure, region->figures)
			if (isnan(figure->rank_max))
				figure->rank_min = figure->rank_max = figure->total;
	}
}

// A rank that lacks the region spent nothing in it.
static void note_idle_rank(struct region_result *region)
{
	FOR_EACH(figure, region->figures)
		figure->rank_min = isnan(figure->total) ? NAN : 0;
	arrfree(region->call_runs);
	FOR_EACH(figure, region->figures)
		arrfree(figure->runs);
}

void profile_merge(struct profile *into, const struct profile *from)
{
	SCOPED(region_lookup_free) struct region_lookup *waiting = region_lookup_create(from);
	merge_header(into, from);
	FOR_EACH(event, from->events)
		if (profile_find_event(into, event->canonical) < 0)
			profile_add_event(into, *event);
	SCOPED(free) ptrdiff_t *sources = allocate(arrlenu(into->events), sizeof *sources);
	FOR_EACH(event, into->events)
		sources[event - into->events] = profile_find_event(from, event->canonical);
	merge_samples(into, from->samples);
	tree_merge(into, from, sources);
	FOR_EACH(region, into->regions) {
		const struct region_result *other = region_lookup_find(waiting, region->name);
		if (other) {
			merge_region(region, other, sources);
			shput(waiting, other->name, NULL);
		} else {
			note_idle_rank(region);
		}
	}
	FOR_EACH(region, from->regions) {
		if (!region_lookup_find(waiting, region->name))
			continue;
		merge_region(profile_add_region(into, region->name), region, sources);
		note_idle_rank(&arrlast(into->regions));
	}
}

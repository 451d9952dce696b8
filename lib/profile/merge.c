#include "profile/merge.h"

#include "base/text.h"
#include "profile/code_merge.h"
#include "profile/costs.h"
#include "profile/groups.h"
#include "profile/slowest.h"
#include "profile/tree_merge.h"

static void add_strings(char ***into, char *const *from)
{
	FOR_EACH(text, from)
		strings_add_once(into, *text);
}

// Whether the sum can have what --by or --per gave. A region without calls agrees with any.
static bool agree_on(char **value, const struct region_result *into, const char *other,
		     const struct region_result *from)
{
	if (into->status != STATUS_MEASURED && from->status <= into->status) {
		free(*value);
		*value = text_copy(other);
	}
	if (from->status != STATUS_MEASURED || (*value && other ? text_equal(*value, other) : *value == other))
		return true;
	free(TAKE(*value));
	return false;
}

static void drop_units(struct region_result *region)
{
	region->units = region->calls_without_units = NAN;
	FOR_EACH(group, region->groups)
		drop_units(group);
}

// The costs, and all that tells the calls apart.
static void merge_calls(struct region_result *into, const struct region_result *from, const ptrdiff_t *sources)
{
	bool has_same_keys = agree_on(&into->by, into, from->by, from),
	     has_same_units = agree_on(&into->per, into, from->per, from);
	if (into->status == STATUS_MEASURED && from->status == STATUS_MEASURED &&
	    region_keeps_slowest(into) != region_keeps_slowest(from))
		strings_add_once(&into->notes,
				 "its slowest calls are those of the profiles that were made with --slowest");
	slowest_merge(into, from, sources);
	costs_add(into, from, sources);
	if (has_same_keys) {
		groups_merge(into, from, sources);
	} else {
		region_drop_groups(into);
		strings_add_once(&into->notes,
				 "it has no groups, as the profiles were not all made with the same --by");
	}
	if (!has_same_units) {
		drop_units(into);
		strings_add_once(&into->notes,
				 "it has no units, as the profiles were not all made with the same --per");
	}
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
	code_merge(into, from);
	merge_calls(into, from, sources);
	into->unwound = sum_of_known(into->unwound, from->unwound);
	into->unfinished = sum_of_known(into->unfinished, from->unfinished);
	into->migrated = sum_of_known(into->migrated, from->migrated);
	into->skipped = sum_of_known(into->skipped, from->skipped);
	into->probe_time = sum_of_known(into->probe_time, from->probe_time);
	into->trapped_crossings = sum_of_known(into->trapped_crossings, from->trapped_crossings);
	into->inlined_copies = fmax(into->inlined_copies, from->inlined_copies);
	region_forget_runs(into);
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
	into->caches = into->caches.line ? into->caches : from->caches;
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
	into->brief_threads += from->brief_threads;
	into->brief_time += from->brief_time;
	samples_settle(into);
}

void profile_name_rank(struct profile *profile, const char *name)
{
	SCOPED(free) char *origin = profile->rank ? text_format("rank %s", profile->rank) : text_copy(name);
	if (!(profile->ranks > 1))
		profile_name_slow_calls(profile, origin);
	FOR_EACH(region, profile->regions) {
		if (!region->slowest_rank)
			region->slowest_rank = text_copy(origin);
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
	region_forget_runs(region);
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

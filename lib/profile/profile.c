#include "profile/profile.h"

#include "base/text.h"

const char *const mark_names[MARK_COUNT] = { "scaled", "approximate", "partial", "distorted", "unavailable" };
const char *const status_names[STATUS_COUNT] = { "measured", "never-called", "never-loaded", "not-found" };

static const struct figure unmeasured = { .total = NAN,
					  .self = NAN,
					  .min = NAN,
					  .p50 = NAN,
					  .p99 = NAN,
					  .max = NAN,
					  .counted = NAN,
					  .sampled = NAN,
					  .rank_min = NAN,
					  .rank_max = NAN };

struct profile *profile_create(void)
{
	struct profile *profile = NEW(struct profile);
	profile->cpus = profile->exit_status = profile->elapsed = profile->topdown_level = NAN;
	profile->stop_cost = profile->stub_cost = profile->read_cost = NAN;
	profile->run_count = profile->ranks = 1;
	return profile;
}

void region_forget_runs(struct region_result *region)
{
	FOR_EACH(figure, region->figures) {
		arrfree(figure->runs);
		arrfree(figure->p50_runs);
		arrfree(figure->p99_runs);
		arrfree(figure->max_runs);
	}
	FOR_EACH(group, region->groups)
		region_forget_runs(group);
	arrfree(region->call_runs);
	arrfree(region->unit_runs);
}

void region_result_release(struct region_result *region)
{
	region_forget_runs(region);
	FOR_EACH(figure, region->figures)
		histogram_release(&figure->histogram);
	FOR_EACH(thread, region->threads) {
		free(thread->name);
		arrfree(thread->totals);
		arrfree(thread->selves);
	}
	FOR_EACH(group, region->groups)
		region_result_release(group);
	FOR_EACH(call, region->slowest)
		slow_call_release(call);
	arrfree(region->groups);
	arrfree(region->slowest);
	arrfree(region->contexts);
	free(region->by);
	free(region->per);
	arrfree(region->figures);
	arrfree(region->threads);
	code_functions_free(region->functions);
	strings_free(region->files);
	strings_free(region->aliases);
	strings_free(region->notes);
	free(region->name);
	free(region->location);
	free(region->pattern);
	free(region->slowest_rank);
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	FOR_EACH(region, profile->regions)
		region_result_release(region);
	FOR_EACH(event, profile->events) {
		free(event->key);
		free(event->canonical);
		free(event->unit);
		free(event->method);
	}
	FOR_EACH(file, profile->files) {
		free(file->path);
		free(file->build_id);
	}
	FOR_EACH(metric, profile->metrics) {
		free(metric->name);
		free(metric->formula);
	}
	char *texts[] = {
		profile->producer, profile->engine,	  profile->scope,   profile->started, profile->cpu,
		profile->kernel,   profile->architecture, profile->topdown, profile->rank,    profile->harness
	};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		free(texts[i]);
	strings_free(profile->command);
	strings_free(profile->notes);
	free(profile->counter_reads);
	strings_free(profile->trapping_sites);
	arrfree(profile->regions);
	samples_destroy(profile->samples);
	tree_free(profile->tree);
	arrfree(profile->events);
	arrfree(profile->files);
	arrfree(profile->metrics);
	free(profile);
}

size_t profile_add_event(struct profile *profile, struct profile_event event)
{
	struct profile_event copy = { text_copy(event.key), text_copy(event.canonical), text_copy(event.unit),
				      text_copy(event.method), event.hidden };
	arrput(profile->events, copy);
	FOR_EACH(region, profile->regions) {
		arrput(region->figures, unmeasured);
		FOR_EACH(group, region->groups)
			arrput(group->figures, unmeasured);
		FOR_EACH(call, region->slowest)
			arrput(call->totals, NAN);
		FOR_EACH(thread, region->threads) {
			arrput(thread->totals, NAN);
			arrput(thread->selves, NAN);
		}
	}
	FOR_EACH(node, profile->tree) {
		arrput(node->totals, NAN);
		arrput(node->selves, NAN);
	}
	return arrlenu(profile->events) - 1;
}

struct region_result region_unmeasured(const char *name, size_t event_count)
{
	struct region_result region = { .name = text_copy(name), .status = STATUS_NOT_FOUND };
	region.calls = region.outermost = region.unwound = region.unfinished = region.migrated = NAN;
	region.skipped = region.inlined_copies = region.probe_time = region.slowest_call = region.slowest_tid = NAN;
	region.trapped_crossings = region.off_cpu.blocked = region.off_cpu.preempted = NAN;
	region.units = region.calls_without_units = region.slowest_wanted = region.iterations = NAN;
	for (size_t i = 0; i < event_count; i++)
		arrput(region.figures, unmeasured);
	return region;
}

struct region_result *profile_add_region(struct profile *profile, const char *name)
{
	arrput(profile->regions, region_unmeasured(name, arrlenu(profile->events)));
	return &arrlast(profile->regions);
}

struct region_result *region_add_group(struct region_result *region, const char *key)
{
	arrput(region->groups, region_unmeasured(key, arrlenu(region->figures)));
	return &arrlast(region->groups);
}

struct thread_result *region_add_thread(struct region_result *region)
{
	struct thread_result thread = { .pid = NAN, .tid = NAN, .calls = NAN, .outermost = NAN };
	for (size_t i = 0; i < arrlenu(region->figures); i++) {
		arrput(thread.totals, NAN);
		arrput(thread.selves, NAN);
	}
	arrput(region->threads, thread);
	return &arrlast(region->threads);
}

bool profile_has_benchmarks(const struct profile *profile)
{
	return arrlen(profile->regions) && region_is_benchmark(profile->regions);
}

bool region_keeps_slowest(const struct region_result *region)
{
	return region->slowest || region->slowest_wanted > 0;
}

ptrdiff_t profile_find_event(const struct profile *profile, const char *name)
{
	FOR_EACH(event, profile->events)
		if (!strcasecmp(event->canonical, name))
			return event - profile->events;
	FOR_EACH(event, profile->events)
		if (!strcasecmp(event->key, name))
			return event - profile->events;
	return -1;
}

const struct profile_file *profile_find_file(const struct profile *profile, const char *path)
{
	FOR_EACH(file, profile->files)
		if (path && text_equal(file->path, path))
			return file;
	return NULL;
}

void profile_add_files(struct profile *into, const struct profile *from)
{
	FOR_EACH(file, from->files)
		if (!profile_find_file(into, file->path))
			arrput(into->files,
			       ((struct profile_file){ text_copy(file->path), text_copy(file->build_id) }));
}

bool event_is_translated(const struct profile_event *event)
{
	return event->method && text_equal(event->method, "translation");
}

bool event_is_simulated(const struct profile_event *event)
{
	enum code_event work = code_event_named(event->canonical);
	return work >= CODE_FIRST_SIMULATED && work < CODE_EVENT_COUNT;
}

bool profile_is_translated(const struct profile *profile)
{
	FOR_EACH(event, profile->events)
		if (event_is_translated(event))
			return true;
	return false;
}

static double percentile(const struct figure *figure, double fraction)
{
	double value = histogram_quantile(&figure->histogram, fraction);
	return isnan(value) ? value : fmax(figure->min, fmin(figure->max, value));
}

void figure_set_percentiles(struct figure *figure)
{
	figure->p50 = percentile(figure, 0.5);
	figure->p99 = percentile(figure, 0.99);
}

bool event_name_is_work(const char *canonical)
{
	static const char *const names[] = { "page-faults", "minor-faults", "alignment-faults", "emulation-faults" };
	if (code_event_named(canonical) < CODE_EVENT_COUNT)
		return true;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(canonical, names[i]) ||
		    (text_starts(canonical, names[i]) && canonical[strlen(names[i])] == ':'))
			return true;
	// Breakpoints and tracepoints are in lower case, and have more after the colon than privilege levels.
	const char *colon = strchr(canonical, ':');
	return colon && *canonical >= 'a' && *canonical <= 'z' && !strchr(canonical, '.') &&
	       colon[1 + strspn(colon + 1, "ukh")] && (text_starts(canonical, "mem:") || !strchr(canonical, '/'));
}

struct region_lookup *region_lookup_create(const struct profile *profile)
{
	struct region_lookup *lookup = NULL;
	FOR_EACH(region, profile->regions)
		shput(lookup, region->name, region);
	return lookup;
}

void region_lookup_free(struct region_lookup *lookup)
{
	shfree(lookup);
}

struct region_result *region_lookup_find(struct region_lookup *lookup, const char *name)
{
	return lookup ? shget(lookup, (char *)name) : NULL;
}

#include "measure/results.h"

#include "base/file.h"
#include "base/text.h"
#include "measure/blank_profile.h"
#include "measure/counter_reads.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

// Only the first processor's lines are read: the kernel takes its time over each.
static char *cpu_name(void)
{
	char text[1024] = "";
	SCOPED(descriptor_close) int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
		return NULL;
	SCOPED(free) char *maker = file_field(text, "CPU implementer");
	SCOPED(free) char *part = file_field(text, "CPU part");
	return maker && part ? text_format("Arm implementer %s, part %s", maker, part) : file_field(text, "model name");
}

static void describe_run(struct measurer *measurer, struct profile *profile)
{
	const struct measure_options *options = &measurer->options;
	struct utsname system;
	profile->producer = text_copy("perforate " PERFORATE_VERSION);
	profile->scope = text_copy(options->process_scope || !arrlen(options->specs) ? "process" : "thread");
	profile->cpu = cpu_name();
	profile->rank = text_copy(job_rank());
	profile->cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);
	profile->architecture = text_copy(arch.name);
	profile->kernel = uname(&system) == 0 ? text_copy(system.release) : NULL;
	for (char *const *word = options->command; word && *word; word++)
		arrput(profile->command, text_copy(*word));
	struct site_plan **plans = region_set_plans(measurer->regions);
	FOR_EACH(plan, plans) {
		const struct binary *bin = (*plan)->binary;
		if (plan == plans && !options->command)
			arrput(profile->command, text_copy(bin->path));
		if (plan == plans || hmlen((*plan)->sites))
			arrput(profile->files,
			       ((struct profile_file){ text_copy(bin->path), text_copy(bin->build_id) }));
	}
	char **unreadable = module_cache_problems(measurer->modules);
	FOR_EACH(problem, unreadable)
		measurer_problem(measurer, *problem);
	FOR_EACH(request, measurer->regions->requests) {
		if (!request->found || !request->debug_problem || !request->spec.query.glob)
			continue;
		SCOPED(free)
		char *note =
			text_format("'%s' may match more functions, as %s", request->spec.text, request->debug_problem);
		measurer_problem(measurer, note);
	}
	profile->notes = strings_copy(measurer->problems);
}

static void mark_all(struct region_result *result, unsigned marks, const char *note)
{
	FOR_EACH(figure, result->figures)
		figure->marks |= isnan(figure->total) ? 0 : marks;
	strings_add_once(&result->notes, note);
}

// Counts of work are the same with probes as without, unless some probes inside did not read them. Time, cycles and
// misses are not.
static void mark_timing(const struct measurer *measurer, bool has_gaps, struct region_result *result)
{
	for (size_t i = 0; i < arrlenu(result->figures); i++) {
		const struct event *event = i ? &measurer->options.plan->list->events[i - 1] : NULL;
		bool disturbed = !event || event_is_clock(event) ||
				 (event->source >= SOURCE_CORE && (!event_name_is_work(event->canonical) || has_gaps));
		result->figures[i].marks |= disturbed && !isnan(result->figures[i].total) ? MARK_APPROXIMATE : 0;
	}
}

// What is subtracted for a jump is right to about a third, as the CPU overlaps some of the program's work with it.
// A stop also leaves the caches cold, which costs as much again as the stop.
static double error_left(struct engine_summary costs, const struct region_result *result,
			 struct disturbance disturbance)
{
	enum { LEAST_STOP_ERROR = 3000 };
	double jumps = isnan(costs.stub) ? 0 : disturbance.crossings * costs.stub / 3;
	return jumps + result->trapped_crossings * fmax(costs.stop, LEAST_STOP_ERROR);
}

// Any figure that may be off by a tenth is marked. It gets a note only if that could change the picture as a whole.
static void mark_probe_cost(const struct measurer *measurer, struct findings findings, uint32_t index, double longest,
			    struct region_result *result)
{
	struct disturbance disturbance = account_disturbance(findings.account, index);
	double time = result->figures->total, error = error_left(prober_summary(findings.prober), result, disturbance);
	if (measurer->options.plan->list->translates)
		return;
	FOR_EACH(group, result->groups)
		if (error * group->calls / result->outermost > group->figures->total / 10)
			mark_timing(measurer, disturbance.has_gaps, group);
	FOR_EACH(call, result->slowest)
		call->marks |= error / result->outermost > call->totals[0] / 10 ? MARK_APPROXIMATE : 0;
	if (error > time / 10)
		mark_timing(measurer, disturbance.has_gaps, result);
	if (error > time / 10 && error > longest / 100)
		strings_add_once(&result->notes, PROBE_COST_NOTE);
	if (!(disturbance.delay > time / 10))
		return;
	result->figures->marks |= MARK_APPROXIMATE;
	FOR_EACH(group, result->groups)
		group->figures->marks |= MARK_APPROXIMATE;
	if (disturbance.delay > longest / 100)
		strings_add_once(&result->notes,
				 "it waited while probes slowed other threads, so its time may be too long");
}

// Any region may be the one that would have had the fault, also one that now has none.
static void mark_doubtful_faults(const struct profile *profile, size_t doubtful, struct region_result *result)
{
	for (size_t i = 0; doubtful && i < arrlenu(result->figures); i++) {
		if (!strstr(profile->events[i].canonical, "-faults") || !(result->calls > 0) ||
		    isnan(result->figures[i].total))
			continue;
		result->figures[i].marks |= MARK_APPROXIMATE;
		strings_add_once(
			&result->notes,
			"a stub was the first to write to a page of the stack; --engine=trap counts faults exactly");
	}
}

static void add_file(struct profile *profile, const struct binary *bin)
{
	if (!profile_find_file(profile, bin->path))
		arrput(profile->files, ((struct profile_file){ text_copy(bin->path), text_copy(bin->build_id) }));
}

// Whatever else was counted includes the translation's own work.
static void add_block_counts(const struct measurer *measurer, struct findings findings, uint32_t index,
			     struct profile *profile)
{
	struct region_result *result = &arrlast(profile->regions);
	SCOPED(array_free) struct binary **binaries = NULL;
	block_counts_result(findings.block_counts, index, result, &binaries);
	FOR_EACH(bin, binaries)
		add_file(profile, *bin);
	for (size_t i = 0; i < arrlenu(result->figures); i++) {
		bool is_exact = i && measurer->options.plan->list->events[i - 1].source == SOURCE_TRANSLATION;
		if (!isnan(result->figures[i].total))
			result->figures[i].marks |= is_exact ? 0 : MARK_DISTORTED;
	}
	if (prober_summary(findings.prober).code_changed)
		mark_all(result, MARK_APPROXIMATE, "the program changed code that had been translated");
}

static struct region_result *add_result(const struct measurer *measurer, struct findings findings, uint32_t index,
					const char *name, struct profile *profile)
{
	struct region_result *result = profile_add_region(profile, name);
	account_result(findings.account, index, result);
	for (size_t i = 1; i < arrlenu(result->figures); i++) {
		struct figure *figure = &result->figures[i];
		if (measurer->options.plan->countable[i - 1])
			continue;
		figure->total = figure->self = NAN;
		figure->marks = MARK_UNAVAILABLE;
	}
	if (measurer->options.plan->list->translates)
		add_block_counts(measurer, findings, index, profile);
	if (fmin(result->figures->max, result->figures->total) >= prober_shortest_late_wait(findings.prober)) {
		result->figures->marks |= MARK_APPROXIMATE;
		strings_add_once(&result->notes, "tracing restarted a timeout once, so its time may be too long");
	}
	if (prober_left_process(findings.prober))
		mark_all(result, MARK_PARTIAL, "a process could not be measured to its end, so work may be missing");
	return result;
}

static void add_whole_run(const struct measurer *measurer, struct findings findings, struct profile *profile)
{
	add_result(measurer, findings, REGION_WHOLE_RUN, WHOLE_RUN_NAME, profile);
	struct region_result *each = add_result(measurer, findings, REGION_EACH_THREAD, "", profile),
			     *whole = profile->regions;
	struct thread_result *threads = whole->threads;
	whole->threads = each->threads;
	each->threads = threads;
	region_result_release(each);
	(void)arrpop(profile->regions);
}

// What makes a region's figures doubtful as a whole makes those of its parts so too. Sampling and turns on the counters
// are marked for each part by itself.
static void pass_marks_down(struct region_result *result)
{
	const unsigned passed = MARK_APPROXIMATE | MARK_PARTIAL | MARK_DISTORTED;
	FOR_EACH(group, result->groups) {
		for (size_t i = 0; i < arrlenu(group->figures); i++) {
			struct figure *figure = &group->figures[i];
			if (isnan(result->figures[i].total)) {
				figure->total = figure->self = NAN;
				figure->marks = MARK_UNAVAILABLE;
			}
			figure->marks |= isnan(figure->total) ? 0 : result->figures[i].marks & passed;
		}
	}
	FOR_EACH(call, result->slowest)
		call->marks |= result->figures->marks & MARK_DISTORTED;
}

static void add_found(const struct measurer *measurer, struct findings findings, const struct region *region,
		      struct profile *profile)
{
	uint32_t index = (uint32_t)(region - measurer->regions->regions);
	struct region_result *result = add_result(measurer, findings, index, region->name, profile);
	result->location = text_copy(region->location);
	const struct spec *spec = &measurer->regions->requests[region->spec].spec;
	result->pattern = text_equal(spec->name, region->name) ? NULL : text_copy(spec->text);
	result->files = strings_copy(region->files);
	result->aliases = strings_copy(region->aliases);
	FOR_EACH(note, region->notes)
		strings_add_once(&result->notes, *note);
	result->inlined_copies = (double)region->inlined_copies;
	if (region->copies_missed)
		mark_all(result, MARK_PARTIAL,
			 "some inlined copies lie in code that could not be followed, and are left out");
	const char *problem = region_debug_problem(measurer->regions, region);
	if (problem) {
		SCOPED(free) char *note = text_format("inlined copies may be missing, as %s", problem);
		FOR_EACH(earlier, result->notes)
			text_replace(earlier, "; rebuild with -g", ""); // It was built so.
		mark_all(result, MARK_PARTIAL, note);
	}
	if (prober_missed(findings.prober, index)) {
		SCOPED(free)
		char *note = text_format("%s, so calls may be missing", prober_missed(findings.prober, index));
		mark_all(result, MARK_PARTIAL, note);
	}
	mark_doubtful_faults(profile, prober_summary(findings.prober).doubtful_faults, result);
	pass_marks_down(result);
	mark_probe_cost(measurer, findings, index, account_longest(findings.account), result);
}

static void add_tree(const struct measurer *measurer, struct findings findings, struct profile *profile)
{
	SCOPED(array_free) const char **names = NULL;
	FOR_EACH(region, measurer->regions->regions)
		arrput(names, region->name);
	if (names && !account_tree(findings.account, names, &profile->tree))
		strings_add_once(&profile->notes, "the tree ends at a depth of 64 or at 50,000 nodes; what lies beyond "
						  "is in the self of its last");
}

static int compare_regions(const void *left, const void *right)
{
	const struct region *a = *(const struct region *const *)left, *b = *(const struct region *const *)right;
	return a->spec != b->spec ? ORDER(a->spec, b->spec) : strcmp(a->name, b->name);
}

void results_collect(struct measurer *measurer, struct findings findings, struct profile *profile)
{
	const struct region_set *set = measurer->regions;
	SCOPED(array_free) const struct region **ordered = NULL;
	struct engine_summary costs = prober_summary(findings.prober);
	describe_run(measurer, profile);
	profile->engine = text_copy(costs.name);
	profile->stop_cost = costs.stop;
	profile->stub_cost = costs.stub;
	for (ptrdiff_t i = 0; i < shlen(measurer->traps); i++)
		arrput(profile->trapping_sites, text_copy(measurer->traps[i].key));
	if (!arrlen(set->requests))
		add_whole_run(measurer, findings, profile);
	FOR_EACH(region, set->regions)
		arrput(ordered, region);
	SORT(ordered, compare_regions);
	add_tree(measurer, findings, profile);
	size_t next = 0;
	FOR_EACH(request, set->requests) {
		const struct spec *spec = &request->spec;
		for (; next < arrlenu(ordered) && &set->requests[ordered[next]->spec] == request; next++)
			add_found(measurer, findings, ordered[next], profile);
		bool never_loaded = spec->qualifier && !spec_qualifier_is_version(spec) && !request->file_seen;
		if (!request->found)
			profile_add_region(profile, spec->name)->status =
				never_loaded ? STATUS_NEVER_LOADED : STATUS_NOT_FOUND;
	}
	SCOPED(free) char *notice = counter_reads_describe(measurer, findings.account, findings.prober, profile);
	if (!notice || measurer->has_told_read_cost) // Its figure differs from run to run.
		return;
	measurer->has_told_read_cost = true;
	measurer_problem(measurer, notice);
	strings_add_once(&profile->notes, notice);
}

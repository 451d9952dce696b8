#include "measure/measure.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/file.h"
#include "base/text.h"
#include "count/engine.h"
#include "measure/blank_profile.h"
#include "measure/interrupts.h"
#include "measure/measurer.h"
#include "measure/names.h"
#include "measure/privileges.h"
#include "measure/program.h"
#include "measure/results.h"
#include "measure/targets.h"
#include "patch/engine.h"
#include "probe/guide.h"
#include "region/call_sites.h"
#include "region/explain.h"
#include "region/values.h"
#include "trace/start.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { PATIENCE_NANOSECONDS = 2000 * 1000 * 1000 }; // With a blocked write, on leaving.

enum { FEWEST_DESCRIPTORS = 12 };

struct run {
	struct measurer *measurer;
	struct run_request request;
	struct tracer *tracer;
	struct targets targets;
	struct prober *prober;
	struct account *account;
	struct call_sites *call_sites;
	struct block_counts *block_counts;
	struct sampler *sampler; // Or NULL.
	uint64_t began, reported_at;
	struct error *failure; // Found when the program was loaded, before it ran.
	bool has_started, ended, is_ticking;
	uint64_t released_at; // Or 0.
	int status;
	bool *is_clock, *is_uncounted; // By channel.
};

static struct event_channels *channels_of(const struct counter_plan *plan)
{
	struct event_channels *channels = NULL;
	arrput(channels, ((struct event_channels){ .count = CHANNEL_TIME }));
	for (size_t i = 0; i < arrlenu(plan->list->events); i++)
		arrput(channels, ((struct event_channels){ .count = (uint16_t)(FIRST_EVENT_CHANNEL + i) }));
	FOR_EACH(group, plan->groups) {
		FOR_EACH(member, group->members) {
			struct event_channels *event = &channels[1 + *member];
			event->enabled = group->on_core ? (uint16_t)(FIRST_EVENT_CHANNEL + group->times) : 0;
			event->running = group->on_core ? event->enabled + 1 : 0;
			event->unscaled = !plan->only_core && event_only_core(plan->list, &plan->list->events[*member]);
		}
	}
	return channels;
}

struct error *measurer_create(const struct measure_options *options, struct measurer **out)
{
	SCOPED(measurer_destroy) struct measurer *measurer = NEW(struct measurer);
	*measurer = (struct measurer){ .options = *options,
				       .regions = region_set_create(),
				       .modules = module_cache_create(),
				       .channels = channels_of(options->plan) };
	sh_new_strdup(measurer->traps);
	measurer->regions->exclude_clones = options->exclude_clones;
	if (options->process_scope && options->plan->list->translates && options->specs)
		return error_hint(error_new("--count sees only the threads that have a region open"),
				  "leave out --scope=process, or count the whole run by leaving out -r");
	if (options->command) {
		TRY(program_find(options->command[0], &measurer->path));
		TRY(program_check(measurer->path, &measurer->is_script));
	}
	FOR_EACH(spec, options->specs)
		TRY(region_set_add(measurer->regions, *spec, options->delimiter));
	TRY(values_want(measurer->regions, &measurer->options.values));
	// The C library's string functions take other ways near the end of a page, which changes counts by percents.
	if (options->prefers_fixed_addresses && options->command && !options->fixed_addresses &&
	    !(measurer->options.fixed_addresses = tracer_can_fix_addresses()))
		measurer_problem(measurer, "address randomisation cannot be turned off here, so counts may differ from "
					   "run to run; in Docker, allow the personality system call");
	*out = TAKE(measurer);
	return NULL;
}

void measurer_destroy(struct measurer *measurer)
{
	if (!measurer)
		return;
	region_set_destroy(measurer->regions);
	module_cache_destroy(measurer->modules);
	strings_free(measurer->problems);
	shfree(measurer->traps);
	arrfree(measurer->channels);
	free(measurer->path);
	free(measurer);
}

const struct region_set *measurer_regions(const struct measurer *measurer)
{
	return measurer->regions;
}

struct error *measurer_explain(struct measurer *measurer, size_t request)
{
	return region_set_explain(measurer->regions, &measurer->regions->requests[request]);
}

struct error *measurer_check_values(struct measurer *measurer)
{
	return values_check(measurer->regions, true);
}

static void check_names(struct run *run)
{
	if (!run->failure && !run->measurer->names_checked)
		run->failure = measurer_check_names(run->measurer);
	run->measurer->names_checked = true;
}

static void on_started(void *context)
{
	struct run *run = context;
	const struct measure_options *options = &run->measurer->options;
	run->has_started = true;
	// Among several processes, a name may be in any.
	if (run->measurer->path || run->targets.is_complete || (run->targets.named == 1 && !options->with_children))
		check_names(run);
	if (!run->failure && options->listener.on_start)
		options->listener.on_start(options->listener.context);
	if ((run->failure || run->request.dry) && run->measurer->path)
		kill(tracer_root(run->tracer), SIGKILL);
}

static void on_load(void *context, const struct binary *bin)
{
	const struct measure_listener *listener = &((struct run *)context)->measurer->options.listener;
	if (listener->on_load)
		listener->on_load(listener->context, bin);
}

static void on_problem(void *context, const char *text)
{
	measurer_problem(((struct run *)context)->measurer, text);
}

static void on_trap(void *context, const char *text)
{
	struct measurer *measurer = ((struct run *)context)->measurer;
	shput(measurer->traps, (char *)text, true);
}

static void on_call(void *context, const struct ended_call *call)
{
	const struct run *run = context;
	const struct measurer *measurer = run->measurer;
	const struct measure_listener *listener = &measurer->options.listener;
	if (run->sampler && !call->depth)
		sampler_note_call(run->sampler, call->tid, call->began + (uint64_t)call->clock_error,
				  call->ended + (uint64_t)call->clock_error, call->totals[0]);
	if (!listener->on_call)
		return;
	if (arrlen(measurer->options.specs))
		listener->on_call(listener->context, measurer->regions->regions[call->region].name, call);
	else if (call->region == REGION_WHOLE_RUN)
		listener->on_call(listener->context, WHOLE_RUN_NAME, call);
}

static struct error *start(struct run *run)
{
	const struct measure_options *options = &run->measurer->options;
	if (!options->command)
		return targets_begin(&run->targets, options, &run->tracer);
	SCOPED(descriptor_close) int input = options->input ? open(options->input, O_RDONLY | O_CLOEXEC) : -1;
	if (options->input && input < 0)
		return error_hint(error_from_errno(errno, "cannot read %s", options->input),
				  "check the path after --input");
	struct launch launch = { .path = run->measurer->path,
				 .arguments = options->command,
				 .input = input,
				 .cpus = options->cpus,
				 .fixed_addresses = options->fixed_addresses };
	return tracer_launch(&launch, &run->tracer);
}

static void report_progress(struct run *run, uint64_t now)
{
	enum { NANOSECONDS_BETWEEN = 250 * 1000 * 1000 };
	const struct measure_listener *listener = &run->measurer->options.listener;
	uint32_t busiest;
	if (!listener->on_progress || now < run->reported_at + NANOSECONDS_BETWEEN)
		return;
	struct progress_report progress = { (double)(now - run->began) / 1e9, tracer_task_count(run->tracer),
					    account_calls(run->account, &busiest), NULL };
	if (busiest < arrlenu(run->measurer->regions->regions))
		progress.busiest = run->measurer->regions->regions[busiest].name;
	run->reported_at = now;
	listener->on_progress(listener->context, &progress);
}

static void end_progress(const struct run *run)
{
	const struct measure_listener *listener = &run->measurer->options.listener;
	if (listener->on_progress)
		listener->on_progress(listener->context, NULL);
}

static void attach_further(struct run *run)
{
	if (run->request.dry)
		error_free(prober_take_refusal(run->prober));
	run->failure = targets_advance(&run->targets, run->measurer, run->prober, run->tracer);
	if (run->failure || !run->targets.is_complete)
		return;
	if (run->has_started)
		check_names(run);
	// The processes have stood still while their probes were planted, which may take longer than the duration.
	if (run->measurer->options.duration > 0)
		interrupts_end_after(run->measurer->options.duration);
}

static void handle(struct run *run, const struct stop *stop)
{
	bool attached = !run->measurer->path, in_root = stop->task && stop->task->pid == tracer_root(run->tracer);
	if (in_root && stop->kind == STOP_SIGNAL && stop->signal != SIGTRAP)
		interrupts_note_delivered(stop->signal);
	SCOPED(free) char *loss = stop->kind == STOP_EXEC && stop->task ? privileges_lost(stop->task->tid) : NULL;
	if (loss)
		measurer_problem(run->measurer, loss);
	if (stop->task)
		prober_handle(run->prober, stop);
	if (attached && !run->targets.is_complete && !run->failure && !run->released_at)
		attach_further(run);
	if (stop->kind == STOP_WOKEN)
		prober_tick(run->prober, run->tracer);
	if (!run->is_ticking &&
	    (run->is_ticking = prober_wants_ticks(run->prober) || run->measurer->options.listener.on_progress))
		interrupts_keep_waking();
	if (stop->kind == STOP_PROGRAM_ENDED && !attached) {
		run->ended = true;
		run->status = stop->status;
	}
	if (attached && (stop->kind == STOP_EXITING || stop->kind == STOP_GONE) && !run->released_at)
		run->ended |= targets_have_ended(&run->targets, run->tracer);
	report_progress(run, stop->time);
	if (!attached && in_root && stop->kind == STOP_GROUP) {
		end_progress(run);
		interrupts_follow_stop();
	}
	if (!attached && !run->ended)
		interrupts_forward(tracer_root(run->tracer));
	bool done = run->ended || (attached && (run->failure || run->request.dry || interrupts_want_end()));
	if (done && !run->released_at &&
	    (run->ended || run->failure || run->measurer->names_checked || interrupts_ending_signal())) {
		if (run->ended && tracer_task_count(run->tracer))
			measurer_problem(run->measurer,
					 "children outlived the program, and were measured only until it ended");
		run->released_at = clock_now();
		interrupts_keep_waking();
		prober_release(run->prober, run->tracer);
	}
	if (run->released_at && stop->time > run->released_at + PATIENCE_NANOSECONDS)
		prober_hurry(run->prober, run->tracer);
}

static void follow(struct run *run)
{
	while (tracer_task_count(run->tracer) || (run->measurer->path && !run->ended)) {
		struct stop stop = prober_next_stop(run->prober, run->tracer);
		if (stop.kind == STOP_NOTHING_LEFT)
			break;
		if (run->sampler)
			sampler_before_stop(run->sampler, run->tracer, &stop);
		handle(run, &stop);
		uint64_t wait = run->sampler ? sampler_after_stop(run->sampler) : 0;
		if (wait)
			interrupts_wake_every(wait);
	}
	end_progress(run);
	prober_finish(run->prober, run->tracer, run->ended);
}

// Each thread needs descriptors for its counters. The program has been started with the limit as it was.
static void follow_with_room(struct run *run)
{
	struct rlimit former;
	bool known = getrlimit(RLIMIT_NOFILE, &former) == 0;
	if (known)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ former.rlim_max, former.rlim_max });
	follow(run);
	if (known)
		setrlimit(RLIMIT_NOFILE, &former);
}

static struct error *check_descriptors(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_max - limit.rlim_cur >= FEWEST_DESCRIPTORS ||
	    descriptors_are_free(FEWEST_DESCRIPTORS))
		return NULL;
	return error_from_errno(EMFILE, "cannot measure with fewer than %d free descriptors", FEWEST_DESCRIPTORS);
}

static void describe_channels(struct run *run, const struct counter_plan *plan)
{
	size_t core_groups = 0;
	run->is_clock = allocate(FIRST_EVENT_CHANNEL + plan->value_count, sizeof(bool));
	run->is_uncounted = allocate(FIRST_EVENT_CHANNEL + plan->value_count, sizeof(bool));
	for (size_t i = 0; i < arrlenu(plan->list->events); i++) {
		run->is_clock[FIRST_EVENT_CHANNEL + i] = plan->countable[i] && event_is_clock(&plan->list->events[i]);
		run->is_uncounted[FIRST_EVENT_CHANNEL + i] = !plan->countable[i];
	}
	FOR_EACH(group, plan->groups)
		if (group->on_core && run->request.pass && ++core_groups != run->request.pass)
			FOR_EACH(member, group->members)
				run->is_uncounted[FIRST_EVENT_CHANNEL + *member] = true;
}

static struct detail_settings details_for(const struct measurer *measurer)
{
	const struct value_options *wanted = &measurer->options.values;
	struct detail_settings details = { .slot_count = (uint32_t)values_slot_count(measurer->regions),
					   .string_count = (uint32_t)values_string_count(measurer->regions),
					   .slowest = (uint32_t)wanted->slowest };
	FOR_EACH(option, wanted->options) {
		details.has_groups |= option->role == VALUE_BY;
		details.has_units |= option->role == VALUE_PER;
	}
	if (details.slot_count || details.slowest)
		details.slot_count = GREATER(details.slot_count, (uint32_t)FIRST_SHOWN_SLOT);
	return measurer->options.specs ? details : (struct detail_settings){ 0 };
}

// Other scopes sum the clocks of several threads.
static size_t cpu_clock_for(const struct measure_options *options)
{
	const struct counter_plan *plan = options->plan;
	for (size_t i = 0; options->specs && !options->process_scope && i < arrlenu(plan->list->events); i++)
		if (plan->can_see_switches && plan->countable[i] &&
		    text_equal(plan->list->events[i].canonical, "task-clock"))
			return 1 + i;
	return 0;
}

static struct account *account_for(struct run *run)
{
	const struct measure_options *options = &run->measurer->options;
	describe_channels(run, options->plan);
	return account_create(&(struct account_options){
		.channel_count = FIRST_EVENT_CHANNEL + options->plan->value_count,
		.events = run->measurer->channels,
		.event_count = arrlenu(run->measurer->channels),
		.is_clock = run->is_clock,
		.is_uncounted = run->is_uncounted,
		.skip = arrlen(options->specs) ? options->skip : 0,
		.details = details_for(run->measurer),
		.regions = run->measurer->regions,
		.call_sites = run->call_sites,
		.began = run->began,
		.cpu_clock = cpu_clock_for(options),
		.per_thread = options->per_thread,
		.keeps_open_regions = options->plan->list->translates,
		.on_call = (options->listener.on_call || run->sampler) && !run->request.is_warm_up ? on_call : NULL,
		.context = run,
	});
}

static struct prober *prober_for(struct run *run, struct account *account)
{
	struct measurer *measurer = run->measurer;
	return prober_create(&(struct tracee_options){
		.regions = measurer->regions,
		.modules = measurer->modules,
		.call_sites = run->call_sites,
		.account = account,
		.plan = measurer->options.plan,
		.pass = run->request.pass,
		.process_scope = measurer->options.process_scope,
		.names_threads = measurer->options.per_thread,
		.is_script = measurer->is_script,
		.on_started = on_started,
		.on_load = on_load,
		.on_problem = on_problem,
		.on_trap = on_trap,
		.engine = measurer->options.plan->list->translates  ? &count_engine
			  : measurer->options.engine == ENGINE_TRAP ? NULL
								    : &patch_engine,
		.block_counts = run->block_counts,
		.caches = measurer->options.caches,
		.drains_early = measurer->options.listener.on_call && !run->sampler,
		.streams_calls = measurer->options.wants_calls_at_once,
		.context = run,
	});
}

static struct error *sampler_for(struct run *run, struct sampler **out)
{
	const struct measure_options *options = &run->measurer->options;
	struct sampler_options wanted = { .sampling = options->sampling,
					  .modules = run->measurer->modules,
					  .only_in_calls = arrlen(options->specs),
					  .guide = prober_guide,
					  .on_problem = on_problem,
					  .context = run };
	return options->sampling.frequency ? sampler_create(&wanted, out) : NULL;
}

static void doubt_samples(struct measurer *measurer, struct profile *profile)
{
	static const char doubt[] = "traps cost over a tenth of the regions, and add samples to the functions that "
				    "they are in; sample a longer region";
	bool is_disturbed = false;
	FOR_EACH(region, profile->regions)
		is_disturbed |= strings_contain(region->notes, PROBE_COST_NOTE);
	if (!is_disturbed || !measurer->options.specs ||
	    (!profile->trapping_sites && text_equal(profile->engine, "patch")))
		return;
	measurer_problem(measurer, doubt);
	strings_add_once(&profile->notes, doubt);
}

struct error *measurer_run(struct measurer *measurer, struct run_request request, struct measurement *out)
{
	struct run run = { .measurer = measurer, .request = request, .began = clock_now() };
	SCOPED(profile_destroy) struct profile *profile = profile_for_plan(measurer->options.plan);
	SCOPED(sampler_destroy) struct sampler *sampler = NULL;
	SCOPED(call_sites_destroy) struct call_sites *call_sites = run.call_sites = call_sites_create();
	TRY(check_descriptors());
	TRY(sampler_for(&run, &sampler));
	run.sampler = sampler;
	struct error *err = start(&run);
	if (err) {
		targets_release(&run.targets);
		return err;
	}
	interrupts_begin();
	struct account *account = run.account = account_for(&run);
	run.block_counts = block_counts_create(measurer->options.omits_blocks);
	run.prober = prober_for(&run, account);
	follow_with_room(&run);
	int interruption = interrupts_ending_signal();
	interrupts_end();
	if (interruption && !measurer->path && !run.has_started && !run.failure) {
		run.failure = error_new("interrupted while attaching, before anything was measured");
		run.failure->kind = ERROR_INTERRUPTED;
	}
	int status = WIFSIGNALED(run.status) ? 128 + WTERMSIG(run.status) : WEXITSTATUS(run.status);
	profile->elapsed = (double)(clock_now() - run.began);
	profile->exit_status = measurer->path ? (double)status : NAN;
	if (sampler) {
		profile->samples = sampler_finish(sampler);
		profile->samples->regions = strings_copy(measurer->options.specs);
	}
	results_collect(measurer, (struct findings){ account, run.prober, run.block_counts }, profile);
	if (sampler)
		doubt_samples(measurer, profile);
	block_counts_destroy(run.block_counts);
	prober_destroy(run.prober);
	account_destroy(account);
	free(run.is_clock);
	free(run.is_uncounted);
	tracer_destroy(run.tracer);
	targets_release(&run.targets);
	if (!run.failure)
		*out = (struct measurement){ TAKE(profile), status, interruption };
	return run.failure;
}

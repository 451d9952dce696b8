#include "measure/count_checks.h"

#include "arch/arch.h"
#include "arch/loops.h"
#include "counter/refusal.h"

// The kernel gives groups turns of 1 to 10 ms, so in the longer time each has several.
enum { SHORT_MILLISECONDS = 20, ALONE_MILLISECONDS = 5, TURNS_MILLISECONDS = 400 };
enum { FEWEST_COPIES = 8, MOST_COPIES = 24 };

// Counts are compared as the mean of a call. A wrong correction for a probe adds a whole count to every call.
static const double call_tolerance = 0.25;
// On x86 an interrupt counts as an instruction and a branch. No machine in working order has more of them than this.
static const double nanoseconds_between_interrupts = 10000;
// CPUs differ on whether the instruction counts, and the way back from the kernel may add one.
static const double syscall_tolerance = 2;
// Scaling takes the rate to be steady, and a core's speed varies with its clock and with its other thread.
static const double scaled_tolerance = 0.1;

// The checks of one run.
struct subject {
	struct check **checks;
	const char *name;
	struct trial trial;
	double tolerance; // For each call, beyond the usual.
};

static void subject_release(struct subject subject)
{
	trial_release(subject.trial);
}
DEFINE_SCOPED(subject_release, struct subject)

static bool run(struct subject *subject, struct trial_request request)
{
	if (!checks_run_trial(subject->checks, subject->name, request, &subject->trial))
		return false;
	const char *reason = request.engine == ENGINE_PATCH ? trial_trap_reason(&subject->trial) : NULL;
	if (reason)
		checks_skip(subject->checks, subject->name, NULL, reason);
	return !reason;
}

// Of hardware events. 0 if they cannot be counted.
static size_t groups_for(const char *text)
{
	SCOPED(array_free) struct event_argument *events = NULL;
	SCOPED(counting_destroy) struct counting *counting = NULL;
	arrput(events, ((struct event_argument){ text, false }));
	if (failed(counting_create(&(struct counting_request){ .events = events }, &counting)))
		return 0;
	return counter_plan_core_groups(counting->plan);
}

// NULL if hardware events may be opened.
static const char *why_no_hardware(void)
{
	if (!core_pmus_find().count)
		return "this machine has no PMU";
	return failed(refusal_of_everything()) && !groups_for("instructions") ? "perf_event_open is refused" : NULL;
}

// Some PMUs have no event for branches.
static const char *work_events(void)
{
	return why_no_hardware() ? "time" : groups_for("branches") ? "instructions,branches" : "instructions";
}

static double call_time(const struct trial *trial, size_t region)
{
	return trial->profile->regions[region].figures->total / trial->profile->regions[region].calls;
}

// The cap keeps a call that took long, as on a busy machine, from excusing a wrong count.
static double exact_tolerance(double time, double expected)
{
	return call_tolerance + fmin(time / nanoseconds_between_interrupts, fmax(0.5, expected / 100));
}

static double tolerance_of(const struct subject *subject, size_t region, const struct figure *figure, double expected)
{
	double exact = exact_tolerance(call_time(&subject->trial, region), expected) + subject->tolerance;
	return figure->marks & MARK_SCALED ? fmax(exact, scaled_tolerance * expected) : exact;
}

enum extent { TOTAL, SELF };

static void expect_work(struct subject *subject, const char *name, size_t region, const char *event, enum extent extent,
			double expected)
{
	const struct figure *figure = trial_figure(&subject->trial, region, event);
	double mean = (extent == SELF ? figure->self : figure->total) / subject->trial.profile->regions[region].calls;
	SCOPED(free) char *label = text_format("%s%s", name, figure->marks & MARK_SCALED ? ", scaled" : "");
	checks_add_near(subject->checks, subject->name, label, mean, expected,
			tolerance_of(subject, region, figure, expected));
}

// False if the run did not count it.
static bool has_event(struct subject *subject, const char *event)
{
	if (profile_find_event(subject->trial.profile, event) >= 0)
		return true;
	const char *reason = why_no_hardware();
	checks_skip(subject->checks, subject->name, event, reason ? reason : "this PMU cannot count them");
	return false;
}

static void check_nested(struct check **checks, const char *name, enum engine engine, const cpu_set_t *cpus)
{
	enum { OUTER, LEAF };
	SCOPED(subject_release) struct subject subject = { .checks = checks, .name = name };
	struct workload workload = { .kind = WORKLOAD_NESTED, .milliseconds = SHORT_MILLISECONDS };
	if (!run(&subject, (struct trial_request){ workload, work_events(), .engine = engine, .cpus = cpus }))
		return;
	const struct region_result *regions = subject.trial.profile->regions;
	checks_add_near(checks, name, "calls in all", regions[OUTER].calls + regions[LEAF].calls,
			subject.trial.seen.calls * (1 + OUTER_CALLS), 0);
	if (has_event(&subject, "instructions")) {
		expect_work(&subject, "inner instructions", LEAF, "instructions", TOTAL, LEAF_INSTRUCTIONS);
		expect_work(&subject, "outer instructions", OUTER, "instructions", TOTAL,
			    OUTER_INSTRUCTIONS + OUTER_CALLS * LEAF_INSTRUCTIONS);
		expect_work(&subject, "outer instructions, self", OUTER, "instructions", SELF, OUTER_INSTRUCTIONS);
	}
	if (has_event(&subject, "branches")) {
		expect_work(&subject, "inner branches", LEAF, "branches", TOTAL, LEAF_BRANCHES);
		expect_work(&subject, "outer branches", OUTER, "branches", TOTAL,
			    OUTER_BRANCHES + OUTER_CALLS * LEAF_BRANCHES);
	}
}

void check_counts(struct check **checks)
{
	check_nested(checks, "short nested functions, by jumps", ENGINE_PATCH, NULL);
	check_nested(checks, "short nested functions, by traps", ENGINE_TRAP, NULL);
}

static void check_faults_by(struct check **checks, const char *name, enum engine engine)
{
	SCOPED(subject_release) struct subject subject = { .checks = checks, .name = name };
	struct workload workload = { .kind = WORKLOAD_TOUCH, .milliseconds = SHORT_MILLISECONDS };
	if (run(&subject, (struct trial_request){ workload, "page-faults", .engine = engine }))
		checks_add_near(checks, name, "page faults",
				trial_figure(&subject.trial, 0, "page-faults")->total / subject.trial.seen.calls,
				TOUCHED_PAGES, call_tolerance);
}

void check_faults(struct check **checks)
{
	check_faults_by(checks, "fresh pages, by jumps", ENGINE_PATCH);
	check_faults_by(checks, "fresh pages, by traps", ENGINE_TRAP);
}

// A sleep may be over before the thread has left its CPU, and the thread may be preempted as well.
static void check_leaving(struct check **checks, const char *name, struct workload workload)
{
	SCOPED(subject_release)
	struct subject subject = { .checks = checks, .name = name, .tolerance = syscall_tolerance };
	const char *events = why_no_hardware() ? "context-switches" : "context-switches,instructions";
	if (!run(&subject, (struct trial_request){ .workload = workload, .events = events }))
		return;
	struct workload_report seen = subject.trial.seen;
	if (workload.kind == WORKLOAD_MOVE && seen.moves < seen.calls) {
		checks_skip(checks, name, NULL, "the kernel did not move the thread");
		return;
	}
	checks_add_between(checks, name, "context switches",
			   trial_figure(&subject.trial, 0, "context-switches")->total / seen.calls, 0.5,
			   (seen.waits + seen.preempted) / seen.calls + call_tolerance);
	if (has_event(&subject, "instructions"))
		expect_work(&subject, "instructions", 0, "instructions", TOTAL, SYSCALL_INSTRUCTIONS(SYSCALL_TURNS));
}

bool usable_cpus(const struct core_pmu *core, cpu_set_t *out)
{
	if (sched_getaffinity(0, sizeof *out, out) != 0)
		CPU_ZERO(out);
	if (core && CPU_COUNT(&core->cpus))
		CPU_AND(out, out, &core->cpus);
	return CPU_COUNT(out) > 0;
}

// Removes it from the set.
static bool take_cpu(cpu_set_t *set, unsigned *out)
{
	for (*out = 0; *out < CPU_SETSIZE; ++*out) {
		if (CPU_ISSET(*out, set)) {
			CPU_CLR(*out, set);
			return true;
		}
	}
	return false;
}

static void check_moving(struct check **checks, const char *name, cpu_set_t *from, cpu_set_t *to)
{
	struct workload workload = { .kind = WORKLOAD_MOVE, .milliseconds = SHORT_MILLISECONDS };
	if (take_cpu(from, &workload.cpus[0]) && take_cpu(to, &workload.cpus[1]))
		check_leaving(checks, name, workload);
	else
		checks_skip(checks, name, NULL, "there is no other CPU that perforate may use");
}

void check_switches(struct check **checks)
{
	cpu_set_t cpus;
	check_leaving(checks, "a sleep in a region",
		      (struct workload){ .kind = WORKLOAD_SLEEP, .milliseconds = SHORT_MILLISECONDS });
	usable_cpus(NULL, &cpus);
	check_moving(checks, "a move to another CPU in a region", &cpus, &cpus);
}

static void check_default_events(struct check **checks)
{
	SCOPED(subject_release)
	struct subject subject = { .checks = checks, .name = "a loop, with the default events" };
	struct workload workload = { .kind = WORKLOAD_SPIN, .milliseconds = TURNS_MILLISECONDS / 4 };
	if (!run(&subject, (struct trial_request){ .workload = workload }))
		return;
	expect_work(&subject, "instructions", 0, "instructions", TOTAL, SPIN_INSTRUCTIONS(SPIN_TURNS));
	if (groups_for("branches"))
		expect_work(&subject, "branches", 0, "branches", TOTAL, SPIN_TURNS + 1);
	// Each turn needs the last one's result, and no core takes more than a few branches in a cycle.
	checks_add_between(checks, subject.name, "cycles a turn",
			   trial_figure(&subject.trial, 0, "cycles")->total / subject.trial.seen.calls / SPIN_TURNS,
			   0.2, 10);
}

// Events that differ only in a field that the drivers ignore, so that each needs a counter and all count the same.
static char *copies_of_instructions(const struct core_pmu *core, size_t count)
{
	char *events = NULL;
	for (size_t i = 1; i <= count; i++)
		text_append(&events, "%s%s/config=%#x,config2=%zu/", events ? "," : "", core->name,
			    arch.instructions_event, i);
	return events;
}

// Of the means of the events that the run counted, the one that is furthest from `expected`.
static void find_worst(const struct trial *trial, size_t pass, double expected, double *worst)
{
	SCOPED(array_free) const struct counter_group **groups = counter_plan_pass(trial->counting->plan, pass, 0);
	FOR_EACH(group, groups) {
		FOR_EACH(member, (*group)->members) {
			double mean = trial->profile->regions->figures[1 + *member].total / trial->seen.calls;
			if (isnan(mean) || fabs(mean - expected) > fabs(*worst - expected))
				*worst = mean;
		}
	}
}

static void check_groups(struct subject *subject, struct trial_request request)
{
	const double known = SPIN_INSTRUCTIONS(SPIN_TURNS);
	size_t groups = counter_plan_core_groups(subject->trial.counting->plan);
	double alone = known, in_turns = known, longest = 0, unmarked = 0;
	request.workload.milliseconds = ALONE_MILLISECONDS;
	for (request.pass = 1; request.pass <= groups; request.pass++) {
		SCOPED(trial_release) struct trial trial = { 0 };
		if (!checks_run_trial(subject->checks, subject->name, request, &trial))
			return;
		find_worst(&trial, request.pass, known, &alone);
		longest = fmax(longest, call_time(&trial, 0));
	}
	find_worst(&subject->trial, 0, known, &in_turns);
	// An event may keep its counter while others take turns, and is then exact.
	const struct figure *figures = subject->trial.profile->regions->figures;
	for (size_t i = 1; i < arrlenu(figures); i++)
		unmarked += !(figures[i].marks & MARK_SCALED) &&
			    fabs(figures[i].total / subject->trial.seen.calls - known) >
				    tolerance_of(subject, 0, &figures[i], known);
	checks_add_near(subject->checks, subject->name, "the worst, each group alone", alone, known,
			exact_tolerance(longest, known));
	checks_add_near(subject->checks, subject->name, "the worst, in turns", in_turns, known,
			scaled_tolerance * known);
	checks_add_near(subject->checks, subject->name, "inexact and not marked", unmarked, 0, 0);
}

void check_turns(struct check **checks)
{
	struct core_pmus cores = core_pmus_find();
	if (why_no_hardware()) {
		checks_skip(checks, "groups that take turns", NULL, why_no_hardware());
		return;
	}
	check_default_events(checks);
	for (size_t count = FEWEST_COPIES; count <= MOST_COPIES; count += FEWEST_COPIES) {
		SCOPED(free) char *events = copies_of_instructions(cores.each, count);
		if (groups_for(events) == 1)
			continue;
		SCOPED(free) char *name = text_format("a loop, with %zu counts of instructions that take turns", count);
		SCOPED(subject_release) struct subject subject = { .checks = checks, .name = name };
		struct trial_request request = { { .kind = WORKLOAD_SPIN, .milliseconds = TURNS_MILLISECONDS },
						 .events = events };
		if (run(&subject, request))
			check_groups(&subject, request);
		return;
	}
	checks_skip(checks, "groups that take turns", NULL, "this PMU has a counter for every event that was tried");
}

void check_cores(struct check **checks)
{
	struct core_pmus cores = core_pmus_find();
	const char *reason = why_no_hardware();
	if (reason || cores.count < 2) {
		checks_skip(checks, "each kind of core", NULL, reason ? reason : "this CPU has only one");
		return;
	}
	for (const struct core_pmu *core = cores.each; core < cores.each + cores.count; core++) {
		SCOPED(free) char *name = text_format("short nested functions, on %s", core->name);
		SCOPED(free)
		char *move = text_format("a move between %s and %s in a region", cores.each->name, core->name);
		cpu_set_t first, cpus;
		usable_cpus(cores.each, &first);
		if (usable_cpus(core, &cpus))
			check_nested(checks, name, ENGINE_AUTO, &cpus);
		else
			checks_skip(checks, name, NULL, "perforate may use none of its CPUs");
		if (core != cores.each)
			check_moving(checks, move, &first, &cpus);
	}
}

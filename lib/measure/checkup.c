#include "measure/checkup.h"

#include "base/file.h"
#include "base/library.h"
#include "base/text.h"
#include "counter/counters.h"
#include "counter/refusal.h"
#include "measure/counting.h"
#include "measure/default_path.h"
#include "trace/start.h"

#include <sys/mman.h>
#include <unistd.h>

enum { FRESH_PAGES = 1000, LOOP_INSTRUCTIONS = 20 * 1000 * 1000 };

static void check_ptrace(struct finding **findings)
{
	struct tracer *tracer = NULL;
	struct launch launch = { .path = "/proc/self/exe", .arguments = (char *[]){ "perforate", NULL }, .input = -1 };
	long yama = 0;
	if (findings_add_error(findings, "ptrace", HEALTH_BROKEN, tracer_launch(&launch, &tracer)))
		return;
	pid_t pid = tracer_root(tracer);
	kill(pid, SIGKILL);
	for (struct stop stop; (stop = tracer_next(tracer)).kind < STOP_PROGRAM_ENDED;)
		if (stop.kind == STOP_EXITING || stop.kind == STOP_GONE)
			tracer_drop(stop.task);
	tracer_destroy(tracer);
	findings_add(findings, "ptrace", HEALTH_GOOD, NULL, "programs can be traced");
	file_read_number("/proc/sys/kernel/yama/ptrace_scope", &yama);
	if (yama && geteuid() != 0)
		findings_add(findings, "attaching", HEALTH_LACKING,
			     "for -p, run as root, or: sudo sysctl kernel.yama.ptrace_scope=0",
			     "kernel.yama.ptrace_scope is %ld", yama);
	else
		findings_add(findings, "attaching", HEALTH_GOOD, NULL, "-p works on %s processes",
			     geteuid() ? "your own" : "all");
}

static uint64_t touch_fresh_pages(void)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE), size = FRESH_PAGES * page;
	volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return 0;
	madvise((void *)memory, size, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < size; i += page)
		memory[i] = 1;
	munmap((void *)memory, size);
	return FRESH_PAGES;
}

static uint64_t run_loop(void)
{
	arch_run_instructions(LOOP_INSTRUCTIONS);
	return LOOP_INSTRUCTIONS;
}

// The work is of known size; reading the counter adds a little to it.
static void check_count(struct finding **findings, const char *event, const char *work_name, uint64_t (*work)(void),
			double tolerance)
{
	SCOPED(counting_destroy) struct counting *counting = NULL;
	SCOPED(array_free) struct event_argument *events = NULL;
	arrput(events, ((struct event_argument){ event, false }));
	if (findings_add_error(findings, event, HEALTH_LACKING,
			       counting_create(&(struct counting_request){ .events = events }, &counting)))
		return;
	uint64_t before[3] = { 0 }, after[3] = { 0 };
	bool missing;
	int errnum;
	struct counters *counters = counters_open(counting->plan, (struct counted_thread){ 0 }, &missing, &errnum);
	counters_read(counters, before);
	uint64_t expected = work();
	counters_read(counters, after);
	counters_close(counters);
	uint64_t counted = after[0] - before[0];
	bool right = counted >= expected && (double)counted <= (double)expected * (1 + tolerance);
	bool shared = after[2] - before[2] < after[1] - before[1];
	findings_add(findings, event,
		     right    ? HEALTH_GOOD
		     : shared ? HEALTH_LACKING
			      : HEALTH_BROKEN,
		     right    ? NULL
		     : shared ? "something else uses the counters too; stop other profilers"
			      : "do not trust this event here; a hypervisor or sandbox may be emulating it",
		     "counted %ju for %ju %s", (uintmax_t)counted, (uintmax_t)expected, work_name);
}

static void check_permissions(struct finding **findings)
{
	struct event_list list;
	struct event event;
	event_list_init(&list, (struct privilege){ 0 });
	findings_add(findings, "perf_event_open", HEALTH_GOOD, NULL, "allowed; kernel.perf_event_paranoid is %ld",
		     paranoid_level());
	if (!failed(event_parse(&list, "page-faults:k", &event))) {
		if (failed(event_try(&list, &event)))
			findings_add(findings, "kernel events", HEALTH_LACKING,
				     "run as root, or: sudo sysctl kernel.perf_event_paranoid=1",
				     "--kernel, :k and cpu-migrations are not permitted");
		else
			findings_add(findings, "kernel events", HEALTH_GOOD, NULL,
				     "--kernel, :k and cpu-migrations are permitted");
		event_release(&event);
	}
	event_list_release(&list);
	if (tracepoint_folder())
		findings_add(findings, "tracepoints", HEALTH_GOOD, NULL, "listed in %s", tracepoint_folder());
	else
		findings_add(findings, "tracepoints", HEALTH_LACKING,
			     geteuid() ? "run as root" : "run: sudo mount -t tracefs tracefs /sys/kernel/tracing",
			     "tracefs cannot be read");
}

// A hypervisor may name a CPU that has formulas, and not let their events count.
static void check_topdown_events(struct finding **findings, const struct core_pmus *cores, bool may_count)
{
	const struct core_pmu *core;
	const struct topdown_model *model = NULL;
	SCOPED(counting_destroy) struct counting *counting = NULL;
	struct error *err = counting_find_topdown(cores, NULL, &core, &model);
	if (!err && may_count)
		err = counting_create(&(struct counting_request){ .topdown_level = 1 }, &counting);
	if (err)
		findings_add_error(findings, "top-down", HEALTH_LACKING, err);
	else
		findings_add(findings, "top-down", HEALTH_GOOD, NULL, "to level %d, by the formulas of %s",
			     topdown_depth(model), model->name);
}

static void check_hardware(struct finding **findings, bool may_count)
{
	struct core_pmus cores = core_pmus_find();
	SCOPED(free) char *names = NULL;
	for (size_t i = 0; i < cores.count; i++)
		text_append(&names, "%s%s", i ? ", " : "", cores.each[i].name);
	if (cores.count)
		findings_add(findings, "PMU", HEALTH_GOOD, NULL, "hardware counters are there (%s)", names);
	else
		findings_add(findings, "PMU", HEALTH_LACKING,
			     "use bare metal, or give the virtual machine a PMU (QEMU: -cpu host,pmu=on)",
			     "no hardware counters, so only time and software events");
	if (cores.count && may_count)
		check_count(findings, "instructions", "instructions of a loop", run_loop, 0.001);
	if (cores.count && watchdog_is_on())
		findings_add(findings, "NMI watchdog", HEALTH_LACKING, "to free it: sudo sysctl kernel.nmi_watchdog=0",
			     "on, and holds a counter");
	else
		findings_add(findings, "NMI watchdog", HEALTH_GOOD, NULL, "holds no counter");
	if (cores.count)
		check_topdown_events(findings, &cores, may_count);
	else
		findings_add(findings, "top-down", HEALTH_LACKING, NULL, "needs a PMU");
}

struct finding *checkup_run(void)
{
	struct finding *findings = NULL;
	check_ptrace(&findings);
	bool may_trace = findings->health == HEALTH_GOOD;
	bool may_count = !findings_add_error(&findings, "perf_event_open", HEALTH_LACKING, refusal_of_everything());
	if (may_count) {
		check_permissions(&findings);
		check_count(&findings, "page-faults", "fresh pages", touch_fresh_pages, 0.25);
	}
	check_hardware(&findings, may_count);
	if (may_trace)
		default_path_check(&findings);
	if (IS_STATIC_BUILD)
		findings_add(&findings, "debuginfod", HEALTH_LACKING,
			     "install debug symbols, or name their folder in PERFORATE_DEBUG_PATH",
			     "a static perforate cannot use it");
	return findings;
}

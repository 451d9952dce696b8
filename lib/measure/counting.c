#include "measure/counting.h"

#include "arch/translate.h"
#include "base/text.h"
#include "counter/refusal.h"
#include "metric/cpus.h"
#include "metric/formula.h"

enum { FIRST_METRIC_BUNDLE = 100 }; // Above those of top-down.

struct metric_reader {
	struct event_list *list;
	const char *formula;
	char *saved; // The formula, in names that the profile will have.
	size_t copied;
	unsigned bundle;
	struct error *first_unknown;
};

static bool need_event(void *context, struct formula_name name, double *out)
{
	struct metric_reader *reader = context;
	struct event *event;
	*out = 1;
	if (!strcasecmp(name.text, "time") || !strcasecmp(name.text, "calls")) {
		error_free(TAKE(reader->first_unknown));
		return true;
	}
	struct error *err = event_list_need(reader->list, name.text, &event);
	if (err) { // A shorter name may be tried next.
		if (reader->first_unknown)
			error_free(err);
		else
			reader->first_unknown = err;
		return false;
	}
	error_free(TAKE(reader->first_unknown));
	event->bundle = event->bundle ? event->bundle : reader->bundle;
	if (strcasecmp(name.text, event->canonical) != 0) {
		text_append(&reader->saved, "%.*s{%s}", (int)(name.start - reader->copied),
			    reader->formula + reader->copied, event->canonical);
		reader->copied = name.end;
	}
	return true;
}

static struct error *add_metric(struct counting *counting, const char *text)
{
	static const char form[] = "write NAME=FORMULA, as in --metric 'mpki=1000*cache-misses/instructions'";
	size_t length = strcspn(text, "=");
	SCOPED(free) char *name = text_trimmed(text, length);
	if (!text[length] || !*name || strpbrk(name, "{/*+("))
		return error_hint(error_new("the metric '%s' has no name", text), form);
	if (!strcasecmp(name, "time") || !strcasecmp(name, "calls"))
		return error_hint(error_new("a metric cannot be called '%s'", name), "give it a name of its own");
	FOR_EACH(metric, counting->metrics)
		if (text_equal(metric->name, name))
			return error_hint(error_new("two metrics are called '%s'", name), "give each its own name");
	struct metric_reader reader = { .list = &counting->list,
					.formula = text + length + 1,
					.bundle = FIRST_METRIC_BUNDLE + (unsigned)arrlen(counting->metrics) };
	double unused;
	struct error *err = formula_evaluate(reader.formula, (struct formula_scope){ need_event, &reader }, &unused);
	text_append(&reader.saved, "%s", reader.formula + reader.copied);
	arrput(counting->metrics, ((struct profile_metric){ text_copy(name), reader.saved }));
	if (err && reader.first_unknown) {
		error_free(err);
		return error_context(reader.first_unknown, "in the metric '%s'", name);
	}
	error_free(reader.first_unknown);
	return err ? error_hint(error_context(err, "cannot read the metric '%s'", name), form) : NULL;
}

static bool overlap(const cpu_set_t *a, const cpu_set_t *b)
{
	cpu_set_t both;
	CPU_AND(&both, a, b);
	return CPU_COUNT(&both) > 0;
}

struct error *counting_find_topdown(const struct core_pmus *cores, const cpu_set_t *cpus, const struct core_pmu **core,
				    const struct topdown_model **model)
{
	SCOPED(free) char *cpuinfo = kernel_setting("/proc/cpuinfo");
	if (!cores->count)
		return error_hint(error_new("top-down analysis needs hardware counters, and this machine has no PMU"),
				  "%srun on bare metal, or enable the virtual machine's PMU; `perforate doctor` shows "
				  "what works here",
				  arch_can_translate() ? "--simulate gives a simulated breakdown; for a measured one, "
						       : "");
	*core = cores->each;
	for (size_t i = cores->count; cpus && i--;)
		if (overlap(cpus, &cores->each[i].cpus))
			*core = &cores->each[i];
	SCOPED(free) char *smt = kernel_setting("/sys/devices/system/cpu/smt/active");
	SCOPED(free) char *slots = pmu_setting((*core)->name, "events/slots");
	struct cpu_identity cpu = { .pmu = (*core)->name,
				    .smt = smt && text_equal(smt, "1"),
				    .has_slots_counter = slots,
				    .watchdog = watchdog_is_on() };
	cpu_identify(cpuinfo ? cpuinfo : "", &cpu);
	return topdown_model_for(&cpu, model);
}

static struct error *add_topdown(struct counting *counting, const struct counting_request *request)
{
	const struct core_pmu *core = NULL;
	TRY(counting_find_topdown(&counting->list.cores, request->cpus, &core, &counting->topdown));
	if (request->topdown_level > topdown_depth(counting->topdown))
		return error_hint(error_new("this CPU (%s) has only level 1 of top-down: its maker has published no "
					    "formulas for level 2",
					    counting->topdown->name),
				  "use --topdown");
	counting->topdown_level = request->topdown_level;
	SCOPED(array_free) const struct term **terms = topdown_events(counting->topdown, request->topdown_level);
	FOR_EACH(term, terms)
		event_list_add_raw(&counting->list, (*term)->text, core, (*term)->config, (*term)->bundle);
	return NULL;
}

static struct error *choose_cpus(struct counting *counting, const cpu_set_t *asked)
{
	const struct core_pmu *core = counting->plan->only_core;
	counting->pins = asked || core;
	if (counting->pins)
		counting->cpus = asked ? *asked : core->cpus;
	if (asked && core)
		CPU_AND(&counting->cpus, asked, &core->cpus);
	if (counting->pins && !CPU_COUNT(&counting->cpus))
		return error_hint(
			error_new("the events are those of %s, and --cpu names none of its cores", core->name),
			"choose among those in " PMU_FOLDER "/%s/cpus", core->name);
	return NULL;
}

static struct error *add_translated(struct counting *counting, const struct counting_request *request)
{
	const struct privilege *privilege = &request->privilege;
	if (!arch_can_translate() && request->simulates)
		return error_hint(
			error_new("--simulate translates the code, which perforate cannot do on %s", arch.name),
			"count the CPU's own misses with -e @cache,@branch");
	if (!arch_can_translate() && !counting->list.cores.count)
		return error_hint(
			error_new("on %s, --count needs the CPU's instruction counter, and this machine has no PMU",
				  arch.name),
			"run on bare metal, or enable the virtual machine's PMU");
	if (!arch_can_translate())
		return event_list_parse(&counting->list, "instructions", false);
	if (request->topdown_level)
		return error_hint(error_new("--count runs a translated copy of the code, whose top-down breakdown "
					    "would mean nothing"),
				  request->simulates
					  ? "leave out --topdown: --simulate gives a simulated breakdown by itself"
					  : "use --count and --topdown in separate runs");
	if (privilege->kernel || privilege->hypervisor || privilege->exclude_user)
		return error_hint(error_new("--count sees user mode only"),
				  "leave out --kernel, --hypervisor and --exclude-user");
	counting->list.translates = true;
	counting->list.simulates = request->simulates;
	TRY(event_list_parse(&counting->list, TRANSLATED_EVENTS, false));
	for (enum code_event work = CODE_FIRST_SIMULATED; request->simulates && work < CODE_EVENT_COUNT; work++)
		TRY(event_list_parse(&counting->list, code_event_names[work], false));
	return NULL;
}

struct error *counting_create(const struct counting_request *request, struct counting **out)
{
	SCOPED(counting_destroy) struct counting *counting = NEW(struct counting);
	event_list_init(&counting->list, request->privilege);
	counting->list.has_passes = request->has_passes;
	if (request->in_software)
		TRY(add_translated(counting, request));
	FOR_EACH(argument, request->events)
		TRY(event_list_parse(&counting->list, argument->text, argument->is_group));
	// The default hardware events would take turns with those of top-down, and make estimates of both.
	if (request->topdown_level && !request->events)
		TRY(event_list_parse(&counting->list, "@software", false));
	event_list_finish(&counting->list);
	FOR_EACH(metric, request->metrics)
		TRY(add_metric(counting, *metric));
	if (request->topdown_level)
		TRY(add_topdown(counting, request));
	TRY(counter_plan_create(&counting->list, &counting->plan));
	TRY(choose_cpus(counting, request->cpus));
	*out = TAKE(counting);
	return NULL;
}

void counting_destroy(struct counting *counting)
{
	if (!counting)
		return;
	FOR_EACH(metric, counting->metrics) {
		free(metric->name);
		free(metric->formula);
	}
	arrfree(counting->metrics);
	counter_plan_destroy(counting->plan);
	event_list_release(&counting->list);
	free(counting);
}

void counting_describe(const struct counting *counting, struct profile *profile)
{
	FOR_EACH(metric, counting->metrics)
		arrput(profile->metrics,
		       ((struct profile_metric){ text_copy(metric->name), text_copy(metric->formula) }));
	if (counting->topdown) {
		profile->topdown = text_copy(counting->topdown->name);
		profile->topdown_level = counting->topdown_level;
	}
}

#include "measure/machine_facts.h"

#include "arch/arch.h"
#include "base/file.h"
#include "base/library.h"
#include "counter/pmu.h"
#include "measure/options.h"

#include <sys/utsname.h>
#include <unistd.h>

// Takes over `value`, and leaves the item out if that is NULL.
static void add_item(char **text, const char *name, char *value)
{
	if (value)
		text_append(text, "%s%s%s%s", *text ? ", " : "", name, *name ? " " : "", value);
	free(value);
}

static char *describe_perforate(void)
{
	return text_format("%s%s, for %s, run %s", PERFORATE_VERSION, IS_STATIC_BUILD ? " (static)" : "", arch.name,
			   geteuid() ? "as an ordinary user" : "as root");
}

static char *describe_cpu(void)
{
	static const char *const fields[][2] = {
		{ "model name", "" },	    { "cpu family", "family" },	  { "model", "model" },
		{ "stepping", "stepping" }, { "microcode", "microcode" }, { "CPU implementer", "implementer" },
		{ "CPU part", "part" },	    { "CPU variant", "variant" }, { "CPU revision", "revision" },
	};
	SCOPED(free) char *cpuinfo = kernel_setting("/proc/cpuinfo");
	char *text = NULL;
	for (size_t i = 0; cpuinfo && i < COUNT_OF(fields); i++)
		add_item(&text, fields[i][1], file_field(cpuinfo, fields[i][0]));
	add_item(&text, "online", text_format("%ld", sysconf(_SC_NPROCESSORS_ONLN)));
	add_item(&text, "SMT", kernel_setting("/sys/devices/system/cpu/smt/control"));
	return text;
}

static char *describe_kernel(void)
{
	struct utsname system;
	SCOPED(free) char *status = file_read_setting("/proc/self/status");
	char *text = uname(&system) == 0 ? text_copy(system.release) : NULL;
	add_item(&text, "clock", kernel_setting("/sys/devices/system/clocksource/clocksource0/current_clocksource"));
	add_item(&text, "seccomp mode", status ? file_field(status, "Seccomp") : NULL);
	add_item(&text, "capabilities", status ? file_field(status, "CapEff") : NULL);
	return text;
}

// Where the CPU does not tell, the firmware's maker most often does.
static char *describe_hypervisor(void)
{
	char *text = arch_hypervisor();
	if (text)
		return text;
	text = text_copy("unknown");
	add_item(&text, "system by", kernel_setting("/sys/class/dmi/id/sys_vendor"));
	add_item(&text, "board", kernel_setting("/sys/firmware/devicetree/base/compatible"));
	return text;
}

static char *describe_pmus(void)
{
	struct core_pmus cores = core_pmus_find();
	char *text = NULL;
	for (const struct core_pmu *core = cores.each; core < cores.each + cores.count; core++) {
		add_item(&text, "", text_copy(core->name));
		add_item(&text, "on CPUs", pmu_setting(core->name, "cpus"));
		add_item(&text, "driver", pmu_setting(core->name, "caps/pmu_name"));
		add_item(&text, "rdpmc", pmu_setting(core->name, "rdpmc"));
	}
	return text ? text : text_copy("none");
}

static char *describe_sysctls(void)
{
	static const char *const names[] = { "perf_event_paranoid", "perf_user_access", "perf_event_mlock_kb",
					     "nmi_watchdog", "yama/ptrace_scope" };
	char *text = NULL;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		SCOPED(free) char *path = text_format("/proc/sys/kernel/%s", names[i]);
		add_item(&text, path_base(path), kernel_setting(path));
	}
	return text;
}

struct finding *machine_facts(void)
{
	static const struct {
		const char *topic;
		char *(*describe)(void);
	} facts[] = {
		{ "perforate", describe_perforate },   { "CPU", describe_cpu },	 { "kernel", describe_kernel },
		{ "hypervisor", describe_hypervisor }, { "PMU", describe_pmus }, { "sysctls", describe_sysctls }
	};
	struct finding *findings = NULL;
	for (size_t i = 0; i < COUNT_OF(facts); i++) {
		SCOPED(free) char *text = facts[i].describe();
		findings_add(&findings, facts[i].topic, HEALTH_GOOD, NULL, "%s", text ? text : "unknown");
	}
	return findings;
}

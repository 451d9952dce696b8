// What /sys and /proc say of the simulated machine.
#include "base/containers.h"
#include "base/text.h"
#include "counter/kernel.h"
#include "machines.h"
#include "wrap.h"

static char *cpuinfo(const struct machine *it)
{
	if (it->maker == ARM)
		return text_format("CPU implementer : %#x\nCPU variant : 0x0\nCPU part : %#x\nCPU revision : 1",
				   it->family, it->model);
	return text_format("vendor_id : %s\ncpu family : %u\nmodel : %u\nmodel name : Simulated\nflags : fpu%s",
			   it->maker == AMD ? "AuthenticAMD" : "GenuineIntel", it->family, it->model,
			   it->has_slow_reads ? " hypervisor" : "");
}

static char *flag(bool is_set)
{
	return text_copy(is_set ? "1" : "0");
}

static char *pmu_file(const struct machine *it, size_t kind, const char *name)
{
	static const char *const files[][2] = {
		{ "format/event", "config:0-7" },
		{ "format/umask", "config:8-15" },
		{ "format/cmask", "config:24-31" },
		{ "events/mem-stores", "event=0xd0,umask=0x82" },
	};
	if (text_equal(name, "type"))
		return text_format("%u", it->kinds[kind].type);
	if (text_equal(name, "cpus"))
		return it->kind_count > 1 ? flag(kind) : it->maker == ARM ? text_copy("0-1023") : NULL;
	if (it->maker == ARM)
		return NULL;
	if (text_equal(name, "rdpmc"))
		return flag(it->user_access);
	if (text_equal(name, "events/slots"))
		return it->has_slots && !kind ? text_copy("event=0x00,umask=0x4") : NULL;
	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (text_equal(name, files[i][0]))
			return text_copy(files[i][1]);
	return NULL;
}

// The rest of a path that leads into the folder of one of the machine's PMUs, or NULL.
static const char *path_in_pmu(const char *path, size_t *kind)
{
	for (*kind = 0; *kind < machine()->kind_count; ++*kind) {
		SCOPED(free) char *folder = text_format(PMU_FOLDER "/%s/", machine()->kinds[*kind].pmu);
		if (text_starts(path, folder))
			return path + strlen(folder);
	}
	return NULL;
}

WRAP(char *, kernel_setting, const char *path)
{
	const struct machine *it = machine();
	size_t kind;
	const char *name = path_in_pmu(path, &kind);
	if (name)
		return pmu_file(it, kind, name);
	if (text_equal(path, "/proc/cpuinfo"))
		return cpuinfo(it);
	if (text_ends(path, "/nmi_watchdog"))
		return flag(it->watchdog);
	if (text_ends(path, "/smt/active"))
		return flag(it->smt);
	if (text_ends(path, "/perf_user_access"))
		return it->maker == ARM ? flag(it->user_access) : NULL;
	return text_starts(path, PMU_FOLDER "/cpu") ? NULL : __real_kernel_setting(path);
}

WRAP(char **, kernel_folder, const char *path)
{
	if (!text_starts(path, PMU_FOLDER))
		return __real_kernel_folder(path);
	char **names = NULL;
	size_t kind;
	const char *name = machine()->maker == ARM ? NULL : path_in_pmu(path, &kind);
	for (size_t i = text_equal(path, PMU_FOLDER) ? machine()->kind_count : 0; i--;)
		strings_add_once(&names, machine()->kinds[i].pmu);
	if (name && text_equal(name, "events"))
		strings_add_once(&names, "mem-stores");
	if (name && text_equal(name, "format")) {
		strings_add_once(&names, "cmask");
		strings_add_once(&names, "event");
		strings_add_once(&names, "umask");
	}
	return names;
}

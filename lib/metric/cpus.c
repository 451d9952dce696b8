// Which CPUs each top-down model is for. Raw event codes open on any CPU and count something, so none is guessed.
#include "metric/cpus.h"

#include "base/file.h"
#include "base/text.h"
#include "metric/topdown.h"

enum { ARM_LTD = 0x41, MICROSOFT = 0x6d, NEOVERSE_N2 = 0xd49, N2_ERRATUM_FIXED = 0x03 };

static const struct known_cpu {
	enum cpu_vendor vendor;
	unsigned family;
	const char *pmu;    // NULL for the CPU's only or fastest kind of core.
	const char *models; // Hexadecimal numbers and ranges.
	const char *name;
	bool lacks_topdown;
} known_cpus[] = {
	{ VENDOR_INTEL, 6, "cpu_atom", "97 9a b7 ba bf be", "gracemont", false },
	{ VENDOR_INTEL, 6, "cpu_atom", "aa ac b5", "crestmont", false },
	{ VENDOR_INTEL, 6, "cpu_lowpower", "c5", "crestmont", false },
	{ VENDOR_INTEL, 6, "cpu_atom", "bd c5 c6", "skymont", false },
	{ VENDOR_INTEL, 6, "cpu_atom", "cc d5 e5", "darkmont", false },
	{ VENDOR_INTEL, 18, "cpu_atom", "1 3", "arcticwolf", false },
	{ VENDOR_INTEL, 6, NULL, "2a 2d", "sandybridge", false },
	{ VENDOR_INTEL, 6, NULL, "3a 3e", "ivybridge", false },
	{ VENDOR_INTEL, 6, NULL, "3c 3f 45 46", "haswell", false },
	{ VENDOR_INTEL, 6, NULL, "3d 47 4f 56", "broadwell", false },
	{ VENDOR_INTEL, 6, NULL, "4e 5e 8e 9e a5 a6 55", "skylake", false },
	{ VENDOR_INTEL, 6, NULL, "6a 6c 7d 7e 8c 8d a7", "icelake", false },
	{ VENDOR_INTEL, 6, NULL, "8f cf ad ae 97 9a b7 ba bf aa ac b5", "goldencove", false },
	{ VENDOR_INTEL, 6, NULL, "bd c5 c6 cc d5 e5", "lioncove", false },
	{ VENDOR_INTEL, 6, NULL, "be", "gracemont", false },
	{ VENDOR_INTEL, 6, NULL, "af b6", "crestmont", false },
	{ VENDOR_INTEL, 6, NULL, "dd", "darkmont", false },
	{ VENDOR_INTEL, 18, NULL, "1 3", "coyotecove", false },
	{ VENDOR_AMD, 0x17, NULL, "0-ff", "AMD Zen 1 or 2", true },
	{ VENDOR_AMD, 0x19, NULL, "0-f 20-5f", "AMD Zen 3", true },
	{ VENDOR_AMD, 0x19, NULL, "10-1f 60-af", "zen4", false },
	{ VENDOR_AMD, 0x1a, NULL, "0-2f 40-4f 60-7f d0-d7", "zen5", false },
	{ VENDOR_AMD, 0x1a, NULL, "50-5f 80-af c0-cf d8-ef", "zen6", false },
	{ VENDOR_ARM, ARM_LTD, NULL, "d0c", "Arm Neoverse N1", true },
	{ VENDOR_ARM, ARM_LTD, NULL, "d49", "neoverse-n2-r0p0", false },
	{ VENDOR_ARM, MICROSOFT, NULL, "d49", "neoverse-n2-r0p0", false },
	{ VENDOR_ARM, ARM_LTD, NULL, "d40", "neoverse-v1", false },
	{ VENDOR_ARM, ARM_LTD, NULL, "d4f", "neoverse-v2", false },
	{ VENDOR_ARM, ARM_LTD, NULL, "d8e", "neoverse-n3", false },
	{ VENDOR_ARM, ARM_LTD, NULL, "d84", "neoverse-v3", false },
};

static unsigned number_field(const char *cpuinfo, const char *name)
{
	SCOPED(free) char *text = file_field(cpuinfo, name);
	return text ? (unsigned)strtoul(text, NULL, 0) : 0;
}

void cpu_identify(const char *cpuinfo, struct cpu_identity *cpu)
{
	SCOPED(free) char *vendor = file_field(cpuinfo, "vendor_id");
	if (vendor) {
		cpu->vendor = text_equal(vendor, "GenuineIntel")   ? VENDOR_INTEL
			      : text_equal(vendor, "AuthenticAMD") ? VENDOR_AMD
								   : VENDOR_OTHER;
		cpu->family = number_field(cpuinfo, "cpu family");
		cpu->model = number_field(cpuinfo, "model");
		return;
	}
	cpu->family = number_field(cpuinfo, "CPU implementer");
	cpu->vendor = cpu->family ? VENDOR_ARM : VENDOR_OTHER;
	cpu->model = number_field(cpuinfo, "CPU part");
	cpu->revision = number_field(cpuinfo, "CPU variant") * 16 + number_field(cpuinfo, "CPU revision");
}

static bool lists_model(const char *models, unsigned model)
{
	for (char *end; *models; models = end) {
		unsigned long first = strtoul(models, &end, 16),
			      last = *end == '-' ? strtoul(end + 1, &end, 16) : first;
		if (model >= first && model <= last)
			return true;
	}
	return false;
}

static const struct known_cpu *find_cpu(const struct cpu_identity *cpu)
{
	bool is_small_core = text_equal(cpu->pmu, "cpu_atom") || text_equal(cpu->pmu, "cpu_lowpower");
	for (const struct known_cpu *known = known_cpus; known < known_cpus + COUNT_OF(known_cpus); known++)
		if (known->vendor == cpu->vendor && known->family == cpu->family &&
		    lists_model(known->models, cpu->model) &&
		    (known->pmu ? text_equal(known->pmu, cpu->pmu) : !is_small_core))
			return known;
	return NULL;
}

struct error *topdown_model_for(const struct cpu_identity *cpu, const struct topdown_model **out)
{
	static const char *const vendors[] = { "an unknown maker's", "Intel", "AMD", "Arm" };
	static const char instead[] = "count -e +@cache,@branch instead, and read IPC and the miss rates";
	const struct known_cpu *known = find_cpu(cpu);
	if (!known)
		return error_hint(
			error_new("no top-down formulas are known for this CPU: %s family 0x%x, model 0x%x (%s)",
				  vendors[cpu->vendor], cpu->family, cpu->model, cpu->pmu),
			instead);
	if (known->lacks_topdown)
		return error_hint(error_new("%s has no events for top-down analysis", known->name), instead);
	bool mended = cpu->family == ARM_LTD && cpu->model == NEOVERSE_N2 && cpu->revision >= N2_ERRATUM_FIXED;
	// The first variant that the family has.
	const char *variants[] = { cpu->smt ? "thread" : "solo", cpu->has_slots_counter ? "" : "programmable",
				   cpu->watchdog ? "watchdog" : "", "events" };
	*out = NULL;
	for (size_t i = 0; i < COUNT_OF(variants) && !*out; i++) {
		SCOPED(free) char *name = text_format("%s/%s", mended ? "neoverse-n2-r0p3" : known->name, variants[i]);
		*out = topdown_model_named(name);
	}
	return NULL;
}

// The facts are those of Linux 6.12: arch/x86/events, arch/x86/kvm/pmu.c and drivers/perf/arm_pmuv3.c.
#include "machines.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>

enum { SMALL_CORE_TYPE = 1000, ARM_TYPE = 1001, USUAL_RATE = 120, GENERIC_EVENTS = 6, TURN_MICROSECONDS = 1000 };

// clang-format off
#define CONFIG(config, counters) { UINT64_MAX, config, config, counters }
#define UMASKED(code, counters) { 0xffff, code, code, counters }
#define SELECTS(first, last, counters) { 0xff, first, last, counters }
// An event with a real code can use a general counter too.
#define INTEL_FIXED CONFIG(0xc0, FIXED(0) | GENERAL), CONFIG(0x3c, FIXED(1) | GENERAL), CONFIG(0x300, FIXED(2))

static const struct constraint unconstrained[] = { { 0 } };

static const struct constraint skylake[] = {
	INTEL_FIXED, UMASKED(0x1c0, 0x2), SELECTS(0xc6, 0xc6, 0xf), SELECTS(0xcd, 0xcd, 0xf), SELECTS(0xd0, 0xd2, 0xf), { 0 },
};

static const struct constraint icelake[] = {
	INTEL_FIXED, CONFIG(0x1c0, FIXED(0) | GENERAL), CONFIG(0x100, FIXED(0)), CONFIG(0x400, FIXED(3)),
	UMASKED(0x4a3, 0xff), UMASKED(0x10a3, 0xff), UMASKED(0x14a3, 0xff),
	SELECTS(0x03, 0x0a, 0xf), SELECTS(0x1f, 0x28, 0xf), SELECTS(0x32, 0x32, 0xf), SELECTS(0x48, 0x56, 0xf),
	SELECTS(0x60, 0x8b, 0xf), SELECTS(0xa3, 0xa3, 0xf), SELECTS(0xa8, 0xb0, 0xf), SELECTS(0xb7, 0xbd, 0xf),
	SELECTS(0xd0, 0xe6, 0xf), SELECTS(0xef, 0xf4, 0xf), { 0 },
};

static const struct constraint goldencove[] = {
	INTEL_FIXED, CONFIG(0x100, FIXED(0)), CONFIG(0x13c, FIXED(2) | GENERAL), CONFIG(0x400, FIXED(3)),
	UMASKED(0x1a3, 0xf), UMASKED(0x2a3, 0xf), UMASKED(0x8a3, 0xf),
	UMASKED(0x4a4, 0x1), UMASKED(0x8a4, 0x1), UMASKED(0x2cd, 0x1),
	SELECTS(0x2e, 0x2e, 0xff), SELECTS(0x3c, 0x3c, 0xff), SELECTS(0x01, 0x8f, 0xf),
	SELECTS(0xce, 0xce, 0x1), SELECTS(0xd0, 0xdf, 0xf), { 0 },
};

static const struct constraint gracemont[] = { INTEL_FIXED, CONFIG(0x13c, FIXED(2) | GENERAL), { 0 } };
static const struct constraint neoverse[] = { CONFIG(0x11, FIXED(0) | GENERAL), { 0 } };

#define CPU(general, fixed, constraints) { { "cpu", PERF_TYPE_RAW, general, fixed, constraints } }
#define BARE_METAL .watchdog = true, .user_access = true

static const struct machine machines[] = {
	{ "", INTEL, 6, 0x55, CPU(4, 0, unconstrained), .user_access = false },
	{ "skylake", INTEL, 6, 0x55, CPU(4, 3, skylake), .smt = true, BARE_METAL },
	{ "icelake", INTEL, 6, 0x6a, CPU(8, 4, icelake), .smt = true, BARE_METAL },
	{ "sapphirerapids", INTEL, 6, 0x8f, CPU(8, 4, goldencove), .smt = true, BARE_METAL },
	{ "alderlake", INTEL, 6, 0x97, { { "cpu_core", PERF_TYPE_RAW, 8, 4, goldencove },
					 { "cpu_atom", SMALL_CORE_TYPE, 6, 3, gracemont } }, .smt = true, BARE_METAL },
	{ "zen2", AMD, 0x17, 0x31, CPU(6, 0, unconstrained), .smt = true, BARE_METAL },
	{ "zen3", AMD, 0x19, 0x21, CPU(6, 0, unconstrained), .smt = true, BARE_METAL },
	{ "zen4", AMD, 0x19, 0x61, CPU(6, 0, unconstrained), .smt = true, BARE_METAL },
	{ "zen5", AMD, 0x1a, 0x44, CPU(6, 0, unconstrained), .smt = true, BARE_METAL },
	// A guest on Sapphire Rapids. KVM gives it no counter of slots, and a guest's watchdog is off.
	{ "kvm", INTEL, 6, 0x8f, CPU(8, 3, goldencove), .smt = true, .user_access = true, .has_slow_reads = true },
	{ "neoverse", ARM, 0x41, 0xd4f, { { "armv8_pmuv3_0", ARM_TYPE, 6, 1, neoverse } }, .user_access = false },
};

// Cycles, instructions, cache references and misses, branches and their misses.
static const uint64_t generic_codes[][GENERIC_EVENTS] = {
	[INTEL] = { 0x3c, 0xc0, 0x4f2e, 0x412e, 0xc4, 0xc5 },
	[AMD] = { 0x76, 0xc0, 0xff60, 0x964, 0xc2, 0xc3 },
	[ARM] = { 0x11, 0x08, 0x04, 0x03, 0x21, 0x10 },
};
static const uint64_t generic_per_fault[GENERIC_EVENTS] = { 1200, 2400, 240, 60, 600, 12 };
static const uint64_t generic_per_reading[GENERIC_EVENTS] = { 360, 120, 0, 0, 24, 0 };
// clang-format on

static uint64_t setting(const char *name, uint64_t otherwise)
{
	const char *given = getenv("SIMULATED_PMU");
	SCOPED(free) char *words = text_format(" %s ", given ? given : "");
	SCOPED(free) char *alone = text_format(" %s ", name);
	SCOPED(free) char *with_value = text_format(" %s=", name);
	const char *found = strstr(words, with_value);
	return found ? strtoull(found + strlen(with_value), NULL, 0) : strstr(words, alone) ? 1 : otherwise;
}

static struct machine describe(void)
{
	struct machine it = machines[0];
	for (size_t i = 1; i < COUNT_OF(machines); i++)
		if (setting(machines[i].name, false))
			it = machines[i];
	it.maker = setting("amd", false) ? AMD : it.maker;
	it.family = (unsigned)setting("family", it.family);
	it.model = (unsigned)setting("model", it.model);
	it.smt = setting("smt", it.smt);
	it.watchdog = setting("watchdog", it.watchdog);
	it.user_access = setting("user_access", it.user_access);
	it.has_slots = setting("slots", it.kinds->fixed > 3);
	it.is_busy = setting("busy", false);
	it.is_filtered = setting("filtered", false);
	it.refused_reads = setting("refused", 0);
	it.turn = 1000 * setting("turn", *it.name || it.user_access ? TURN_MICROSECONDS : 0);
	it.kinds->general = (unsigned)setting("counters", it.kinds->general);
	if (setting("hybrid", false)) {
		it.kinds[0].pmu = "cpu_core";
		it.kinds[1] = it.kinds[0];
		it.kinds[1].pmu = "cpu_atom";
		it.kinds[1].type = SMALL_CORE_TYPE;
	}
	it.kind_count = it.kinds[1].pmu ? 2 : 1;
	return it;
}

const struct machine *machine(void)
{
	static struct machine it;
	if (!it.name)
		it = describe();
	return &it;
}

static bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

bool machine_handles(const struct perf_event_attr *attr)
{
	return is_generic(attr) || attr->type == PERF_TYPE_RAW || attr->type == SMALL_CORE_TYPE ||
	       attr->type == ARM_TYPE;
}

static uint64_t counters_for(const struct core_kind *kind, uint64_t code)
{
	uint64_t present = ((UINT64_C(1) << kind->general) - 1) | (FIXED(kind->fixed) - FIXED(0));
	for (const struct constraint *row = kind->constraints; row->bits; row++)
		if ((code & row->bits) >= row->first && (code & row->bits) <= row->last)
			return row->counters & present;
	return GENERAL & present;
}

uint64_t machine_watchdog_counters(size_t kind)
{
	return counters_for(&machine()->kinds[kind], generic_codes[machine()->maker][PERF_COUNT_HW_CPU_CYCLES]);
}

// A list that a host might give KVM_SET_PMU_EVENT_FILTER: Intel's architectural events, less those of the shared cache.
// Any other opens and runs, and stays at 0.
static bool passes_filter(uint64_t code)
{
	return code == 0x3c || code == 0xc0 || code == 0xc4 || code == 0xc5 || code == 0x300 || code == 0x1a4;
}

int machine_look_up(const struct perf_event_attr *attr, struct behaviour *out)
{
	const struct machine *it = machine();
	const uint64_t *codes = generic_codes[it->maker];
	uint32_t type = is_generic(attr) ? (uint32_t)(attr->config >> 32) : attr->type, id = (uint32_t)attr->config;
	size_t kind = it->kind_count > 1 && type == it->kinds[1].type;
	if (type && type != PERF_TYPE_RAW && type != it->kinds[kind].type)
		return ENOENT;
	if (attr->type == PERF_TYPE_HARDWARE && id == PERF_COUNT_HW_BUS_CYCLES)
		return ENOENT;
	// The other generic events are taken to have no constraints.
	bool is_basic = attr->type == PERF_TYPE_HARDWARE && id < GENERIC_EVENTS;
	uint64_t code = is_basic ? codes[id] : is_generic(attr) ? UINT64_MAX : attr->config;
	*out = (struct behaviour){ kind, counters_for(&it->kinds[kind], code), USUAL_RATE, 0 };
	for (size_t i = 0; i < GENERIC_EVENTS; i++) {
		if (codes[i] == code && (is_basic || *it->name)) {
			out->per_fault = generic_per_fault[i];
			out->per_reading = generic_per_reading[i];
		}
	}
	SCOPED(free) char *name = text_format("%#llx", attr->config);
	out->per_fault = is_basic ? out->per_fault : setting(name, out->per_fault);
	if (it->is_filtered && !passes_filter(code))
		out->per_fault = out->per_reading = 0;
	return out->counters ? 0 : EINVAL;
}

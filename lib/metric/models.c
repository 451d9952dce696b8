// Events and formulas from Intel's perfmon tables, Linux's pmu-events for AMD, and Arm's telemetry specifications.
// Intel's slot metrics register is not used: a tracer's read does not reset it, so its differences would be wrong.
#include "metric/models.h"

// Profiles name their model, so a model's name and the names of its events must stay as they are.
// clang-format off
#define FORMULA(symbol, text) { symbol, text, 0, 0 }
#define END { NULL, NULL, 0, 0 }
enum { MAIN = 1, SIBLING, FETCH, GUESSES, STALLS, PORTS, DECODE };

static const double intel_thresholds[NODE_COUNT] = { [NODE_FRONTEND] = 0.15, [NODE_BAD_SPECULATION] = 0.15, [NODE_BACKEND] = 0.2 };
static const double atom_thresholds[NODE_COUNT] = { [NODE_FRONTEND] = 0.2, [NODE_BAD_SPECULATION] = 0.15, [NODE_BACKEND] = 0.1 };

static const struct term remainders[] = {
	FORMULA("fetch_bandwidth", "frontend_bound - fetch_latency"),
	FORMULA("machine_clears", "bad_speculation - branch_mispredicts"),
	FORMULA("core_bound", "backend_bound - memory_bound"),
	FORMULA("light_operations", "retiring - heavy_operations"),
	END,
};

// Sandy Bridge to Cascade Lake.

static const struct term solo[] = { FORMULA("S", "4 * clk"), FORMULA("threads", "1"), END };

static const struct term thread[] = {
	{ "alone", "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE", 0x23c, SIBLING },
	{ "xclk", "CPU_CLK_UNHALTED.REF_XCLK", 0x13c, SIBLING },
	FORMULA("S", "2 * clk * (1 + alone / xclk)"),
	FORMULA("threads", "2"),
	END,
};

static const struct term four_wide[] = {
	{ "clk", "CPU_CLK_UNHALTED.THREAD", 0x3c, MAIN },
	{ "undelivered", "IDQ_UOPS_NOT_DELIVERED.CORE", 0x19c, MAIN },
	{ "issued", "UOPS_ISSUED.ANY", 0x10e, MAIN },
	{ "retired", "UOPS_RETIRED.RETIRE_SLOTS", 0x2c2, MAIN },
	{ "recovery", "INT_MISC.RECOVERY_CYCLES", 0x100030d, MAIN },
	{ "starved", "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE", 0x400019c, FETCH },
	{ "misp", "BR_MISP_RETIRED.ALL_BRANCHES", 0xc5, GUESSES },
	{ "nukes", "MACHINE_CLEARS.COUNT", 0x10401c3, GUESSES },
	{ "inst", "INST_RETIRED.ANY", 0xc0, DECODE },
	{ "ms", "IDQ.MS_UOPS", 0x3079, DECODE },
	{ "stall", "CYCLE_ACTIVITY.CYCLES_NO_EXECUTE", 0x40004a3, STALLS },
	{ "memstall", "CYCLE_ACTIVITY.STALLS_LDM_PENDING", 0x60006a3, STALLS },
	{ "sb", "RESOURCE_STALLS.SB", 0x8a2, STALLS },
	{ "empty", "RS_EVENTS.EMPTY_CYCLES", 0x15e, STALLS },
	{ "ex1", "UOPS_EXECUTED.CYCLES_GE_1_UOP_EXEC", 0x10001b1, PORTS },
	{ "ex2", "UOPS_EXECUTED.CYCLES_GE_2_UOPS_EXEC", 0x20001b1, PORTS },
	{ "ex3", "UOPS_EXECUTED.CYCLES_GE_3_UOPS_EXEC", 0x30001b1, PORTS },
	FORMULA("frontend_bound", "undelivered / S"),
	FORMULA("retiring", "retired / S"),
	FORMULA("bad_speculation", "(issued - retired + 4 * recovery) / S"),
	FORMULA("backend_bound", "1 - frontend_bound - bad_speculation - retiring"),
	FORMULA("fetch_latency", "4 * min(starved, clk) / S"),
	FORMULA("branch_mispredicts", "bad_speculation * ratio(misp, misp + nukes)"),
	FORMULA("heavy_operations", "retired / issued * ms / S"),
	FORMULA("narrow", "ex1 - if(inst / clk > 1.8, ex3, ex2)"),
	FORMULA("idle", "if(fetch_latency > 0.1, empty, 0)"),
	FORMULA("memory_bound", "backend_bound * ratio(min(memstall, clk) + sb, min(stall, clk) + narrow - idle + sb)"),
	END,
};

static const struct term sandybridge[] = {
	{ "stall", "CYCLE_ACTIVITY.CYCLES_NO_DISPATCH", 0x40004a3, STALLS },
	{ "memstall", "CYCLE_ACTIVITY.STALLS_L1D_PENDING", 0x60006a3, STALLS },
	{ "ex1", "UOPS_DISPATCHED.THREAD:c1", 0x10001b1, PORTS },
	{ "ex2", "UOPS_DISPATCHED.THREAD:c2", 0x20001b1, PORTS },
	{ "ex3", "UOPS_DISPATCHED.THREAD:c3", 0x30001b1, PORTS },
	END,
};

static const struct term haswell[] = {
	{ "ex1", "UOPS_EXECUTED.CORE:c1", 0x10002b1, PORTS },
	{ "ex2", "UOPS_EXECUTED.CORE:c2", 0x20002b1, PORTS },
	{ "ex3", "UOPS_EXECUTED.CORE:c3", 0x30002b1, PORTS },
	FORMULA("narrow", "(ex1 - if(inst / clk > 1.8, ex3, ex2)) / threads"),
	END,
};

static const struct term broadwell[] = {
	{ "stall", "CYCLE_ACTIVITY.STALLS_TOTAL", 0x40004a3, STALLS },
	{ "memstall", "CYCLE_ACTIVITY.STALLS_MEM_ANY", 0x60006a3, STALLS },
	FORMULA("fetch_latency", "4 * starved / S"),
	FORMULA("memory_bound", "backend_bound * ratio(memstall + sb, stall + narrow - idle + sb)"),
	END,
};

static const struct term skylake[] = {
	{ "recovery", "INT_MISC.RECOVERY_CYCLES", 0x10d, MAIN },
	{ "stall", "CYCLE_ACTIVITY.STALLS_TOTAL", 0x40004a3, STALLS },
	{ "memstall", "CYCLE_ACTIVITY.STALLS_MEM_ANY", 0x140014a3, STALLS },
	{ "stores", "EXE_ACTIVITY.BOUND_ON_STORES", 0x40a6, STALLS },
	{ "p1", "EXE_ACTIVITY.1_PORTS_UTIL", 0x2a6, PORTS },
	{ "p2", "EXE_ACTIVITY.2_PORTS_UTIL", 0x4a6, PORTS },
	{ "fused", "UOPS_RETIRED.MACRO_FUSED", 0x4c2, DECODE },
	FORMULA("fetch_latency", "4 * starved / S"),
	FORMULA("heavy_operations", "(retired + fused - inst) / S"),
	FORMULA("memory_bound", "backend_bound * ratio(memstall + stores, stall + p1 + retiring * p2 + stores)"),
	END,
};

// Ice Lake and later performance cores.

// For virtual machines that lack the fixed counter.
static const struct term programmable_slots[] = { { "S", "slots", 0x1a4, MAIN }, END };

static const struct term slotted[] = {
	{ "S", "slots", 0x400, MAIN },
	{ "retired", "UOPS_RETIRED.SLOTS", 0x2c2, MAIN },
	{ "undelivered", "IDQ_UOPS_NOT_DELIVERED.CORE", 0x19c, MAIN },
	{ "backend", "TOPDOWN.BACKEND_BOUND_SLOTS", 0x2a4, MAIN },
	FORMULA("retiring", "retired / S"),
	FORMULA("frontend_bound", "(undelivered - dropped) / S"),
	FORMULA("backend_bound", "backend / S"),
	FORMULA("bad_speculation", "max(0, 1 - frontend_bound - backend_bound - retiring)"),
	END,
};

static const struct term slotted_2[] = {
	{ "heavy", "UOPS_RETIRED.HEAVY", 0x1c2, MAIN },
	{ "wrong_path", "TOPDOWN.BR_MISPREDICT_SLOTS", 0x8a4, MAIN },
	{ "memory", "TOPDOWN.MEMORY_BOUND_SLOTS", 0x10a4, MAIN },
	FORMULA("heavy_operations", "heavy / S"),
	FORMULA("branch_mispredicts", "wrong_path / S"),
	FORMULA("memory_bound", "memory / S"),
	FORMULA("fetch_bandwidth", "max(0, frontend_bound - fetch_latency)"),
	FORMULA("machine_clears", "max(0, bad_speculation - branch_mispredicts)"),
	FORMULA("core_bound", "max(0, backend_bound - memory_bound)"),
	FORMULA("light_operations", "max(0, retiring - heavy_operations)"),
	END,
};

static const struct term icelake[] = {
	{ "dropped", "INT_MISC.UOP_DROPPING", 0x100d, MAIN },
	{ "clears", "INT_MISC.CLEARS_COUNT", 0x104010d, MAIN },
	{ "starved", "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE", 0x500019c, FETCH },
	{ "misp", "BR_MISP_RETIRED.ALL_BRANCHES", 0xc5, GUESSES },
	{ "nukes", "MACHINE_CLEARS.COUNT", 0x10401c3, GUESSES },
	{ "stall", "CYCLE_ACTIVITY.STALLS_TOTAL", 0x40004a3, STALLS },
	{ "memstall", "CYCLE_ACTIVITY.STALLS_MEM_ANY", 0x140014a3, STALLS },
	{ "stores", "EXE_ACTIVITY.BOUND_ON_STORES", 0x20040a6, STALLS },
	{ "p1", "EXE_ACTIVITY.1_PORTS_UTIL", 0x2a6, STALLS },
	{ "p2", "EXE_ACTIVITY.2_PORTS_UTIL", 0x4a6, STALLS },
	{ "issued", "UOPS_ISSUED.ANY", 0x10e, DECODE },
	{ "ms", "IDQ.MS_UOPS", 0x3079, DECODE },
	{ "mite", "IDQ.MITE_UOPS", 0x479, DECODE },
	{ "dec0", "UOPS_DECODED.DEC0", 0x156, DECODE },
	{ "dec0_cycles", "UOPS_DECODED.DEC0:c1", 0x1000156, DECODE },
	FORMULA("backend_bound", "(backend + 5 * clears) / S"),
	FORMULA("fetch_latency", "(5 * starved - dropped) / S"),
	FORMULA("branch_mispredicts", "bad_speculation * ratio(misp, misp + nukes)"),
	FORMULA("memory_bound", "backend_bound * ratio(memstall + stores, stall + p1 + retiring * p2 + stores)"),
	FORMULA("heavy_operations", "retired / issued * ms / S + retiring * ratio(dec0 - dec0_cycles, mite)"),
	END,
};

static const struct term goldencove[] = {
	{ "dropped", "INT_MISC.UOP_DROPPING", 0x10ad, MAIN },
	{ "starved", "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE", 0x600019c, MAIN },
	FORMULA("fetch_latency", "(6 * starved - dropped) / S"),
	END,
};

static const struct term lioncove[] = {
	{ "clk", "CPU_CLK_UNHALTED.THREAD", 0x3c, MAIN },
	{ "starved", "IDQ_BUBBLES.FETCH_LATENCY", 0x49c, MAIN },
	FORMULA("dropped", "0"),
	FORMULA("fetch_latency", "starved / clk"),
	END,
};

// Intel defines level 1 in the descriptions of these events, and has no table of formulas for more.
static const struct term coyotecove[] = { { "undelivered", "IDQ_BUBBLES.CORE", 0x19c, MAIN }, FORMULA("dropped", "0"), END };

// Intel's efficiency cores.

static const struct term atom[] = {
	{ "clk", "CPU_CLK_UNHALTED.CORE", 0x3c, MAIN },
	{ "front", "TOPDOWN_FE_BOUND.ALL", 0x71, MAIN },
	{ "back", "TOPDOWN_BE_BOUND.ALL", 0x74, MAIN },
	{ "retired", "TOPDOWN_RETIRING.ALL", 0xc2, MAIN },
	{ "wasted", "TOPDOWN_BAD_SPECULATION.ALL", 0x73, MAIN },
	FORMULA("frontend_bound", "front / S"),
	FORMULA("backend_bound", "back / S"),
	FORMULA("retiring", "retired / S"),
	FORMULA("bad_speculation", "wasted / S"),
	END,
};

static const struct term atom_2[] = {
	{ "latency", "TOPDOWN_FE_BOUND.FRONTEND_LATENCY", 0x7271, FETCH },
	{ "bandwidth", "TOPDOWN_FE_BOUND.FRONTEND_BANDWIDTH", 0x8d71, FETCH },
	{ "misp", "TOPDOWN_BAD_SPECULATION.MISPREDICT", 0x473, GUESSES },
	{ "nukes", "TOPDOWN_BAD_SPECULATION.MACHINE_CLEARS", 0x373, GUESSES },
	{ "alloc", "TOPDOWN_BE_BOUND.ALLOC_RESTRICTIONS", 0x174, STALLS },
	FORMULA("fetch_latency", "latency / S"),
	FORMULA("fetch_bandwidth", "bandwidth / S"),
	FORMULA("branch_mispredicts", "misp / S"),
	FORMULA("machine_clears", "nukes / S"),
	FORMULA("core_bound", "alloc / S"),
	FORMULA("resource_bound", "backend_bound - core_bound"),
	END,
};

static const struct term gracemont[] = {
	FORMULA("S", "5 * clk"),
	FORMULA("bad_speculation", "1 - frontend_bound - backend_bound - retiring"),
	END,
};

static const struct term crestmont[] = { { "retired", "TOPDOWN_RETIRING.ALL", 0x72, MAIN }, FORMULA("S", "6 * clk"), END };

static const struct term skymont[] = {
	{ "front", "TOPDOWN_FE_BOUND.ALL", 0x19c, MAIN },
	{ "back", "TOPDOWN_BE_BOUND.ALL", 0x2a4, MAIN },
	{ "retired", "TOPDOWN_RETIRING.ALL", 0x2c2, MAIN },
	FORMULA("S", "8 * clk"),
	END,
};

// After Skymont, Intel's tables give the events but not the core's width. Each slot is counted by one of the four.
static const struct term summed_slots[] = { FORMULA("S", "front + back + retired + wasted"), END };

// AMD.

static const struct term zen[] = {
	{ "cyc", "ls_not_halted_cyc", 0x76, MAIN },
	{ "front", "de_no_dispatch_per_slot.no_ops_from_frontend", 0x1000001a0, MAIN },
	{ "back", "de_no_dispatch_per_slot.backend_stalls", 0x100001ea0, MAIN },
	{ "smt", "de_no_dispatch_per_slot.smt_contention", 0x1000060a0, MAIN },
	{ "dispatched", "de_src_op_disp.all", 0x7aa, MAIN },
	{ "retired", "ex_ret_ops", 0xc1, MAIN },
	{ "misp", "ex_ret_brn_misp", 0xc3, GUESSES },
	{ "wait", "ex_no_retire.not_complete", 0x2d6, STALLS },
	{ "waitload", "ex_no_retire.load_not_complete", 0xa2d6, STALLS },
	{ "ucode", "ex_ret_ucode_ops", 0x1000000c2, DECODE },
	FORMULA("S", "W * cyc"),
	FORMULA("frontend_bound", "front / S"),
	FORMULA("backend_bound", "back / S"),
	FORMULA("retiring", "retired / S"),
	FORMULA("bad_speculation", "(dispatched - retired) / S"),
	FORMULA("smt_contention", "smt / S"),
	FORMULA("fetch_latency", "W * starved / S"),
	FORMULA("branch_mispredicts", "bad_speculation * ratio(misp, misp + resync)"),
	FORMULA("memory_bound", "backend_bound * ratio(waitload, wait)"),
	FORMULA("heavy_operations", "ucode / S"),
	END,
};

// Level 1 takes all six counters, of which the NMI watchdog holds one.
static const struct term five_counters[] = {
	FORMULA("smt_contention", "1 - frontend_bound - backend_bound - bad_speculation - retiring"),
	END,
};

static const struct term zen4[] = {
	{ "starved", "de_no_dispatch_per_slot.no_ops_from_frontend:c6", 0x1060001a0, FETCH },
	{ "resync", "resyncs_or_nc_redirects", 0x96, GUESSES },
	FORMULA("W", "6"),
	END,
};

static const struct term zen5[] = {
	{ "starved", "de_no_dispatch_per_slot.no_ops_from_frontend:c8", 0x1080001a0, FETCH },
	{ "resync", "bp_redirects.resync", 0x19f, GUESSES },
	FORMULA("W", "8"),
	END,
};

static const struct term zen6[] = { { "resync", "bp_fe_redir.resync", 0x19f, GUESSES }, END };

// Arm Neoverse.

static const struct term neoverse[] = {
	{ "C", "CPU_CYCLES", 0x11, MAIN },
	{ "misp", "BR_MIS_PRED", 0x10, MAIN },
	{ "retired", "OP_RETIRED", 0x3a, MAIN },
	{ "issued", "OP_SPEC", 0x3b, MAIN },
	{ "back", "STALL_SLOT_BACKEND", 0x3d, MAIN },
	{ "front", "STALL_SLOT_FRONTEND", 0x3e, MAIN },
	{ "stalled", "STALL_SLOT", 0x3f, MAIN },
	FORMULA("S", "8 * C"),
	FORMULA("excess", "0"),
	FORMULA("used", "1 - (stalled - excess) / S"),
	FORMULA("frontend_bound", "(front - excess) / S - misp / C"),
	FORMULA("backend_bound", "back / S - 3 * misp / C"),
	FORMULA("retiring", "retired / issued * used"),
	FORMULA("bad_speculation", "(1 - retired / issued) * used + 4 * misp / C"),
	END,
};

static const struct term neoverse_n2[] = { FORMULA("S", "5 * C"), END };
// An erratum adds one slot a cycle to two of the events.
static const struct term n2_erratum[] = { FORMULA("excess", "C"), END };
static const struct term neoverse_v1[] = {
	FORMULA("frontend_bound", "front / S - 4 * misp / C"),
	FORMULA("backend_bound", "back / S"),
	END,
};

// Arm gives level 2 as parts of the stalled cycles, in which each share of level 1 is split here.
static const struct term neoverse_3[] = {
	{ "flush", "STALL_FRONTEND_FLUSH", 0x8162, MAIN },
	{ "front_cycles", "STALL_FRONTEND", 0x23, FETCH },
	{ "front_memory", "STALL_FRONTEND_MEMBOUND", 0x8158, FETCH },
	{ "front_core", "STALL_FRONTEND_CPUBOUND", 0x8160, FETCH },
	{ "back_cycles", "STALL_BACKEND", 0x24, STALLS },
	{ "back_memory", "STALL_BACKEND_MEMBOUND", 0x8164, STALLS },
	{ "back_core", "STALL_BACKEND_CPUBOUND", 0x816a, STALLS },
	FORMULA("frontend_bound", "front / S - flush / C"),
	FORMULA("backend_bound", "back / S"),
	FORMULA("bad_speculation", "(1 - retired / issued) * used + flush / C"),
	FORMULA("fetch_latency", "frontend_bound * ratio(front_memory, front_cycles)"),
	FORMULA("fetch_bandwidth", "frontend_bound * ratio(front_core, front_cycles)"),
	FORMULA("memory_bound", "backend_bound * ratio(back_memory, back_cycles)"),
	FORMULA("core_bound", "backend_bound * ratio(back_core, back_cycles)"),
	END,
};

static const struct term neoverse_n3[] = { FORMULA("S", "5 * C"), END };
static const struct term neoverse_v3[] = { FORMULA("S", "10 * C"), END };

const struct topdown_model topdown_models[] = {
	{ "sandybridge/solo", { solo, sandybridge, four_wide, remainders }, intel_thresholds },
	{ "sandybridge/thread", { thread, sandybridge, four_wide, remainders }, intel_thresholds },
	{ "ivybridge/solo", { solo, four_wide, remainders }, intel_thresholds },
	{ "ivybridge/thread", { thread, four_wide, remainders }, intel_thresholds },
	{ "haswell/solo", { solo, haswell, four_wide, remainders }, intel_thresholds },
	{ "haswell/thread", { thread, haswell, four_wide, remainders }, intel_thresholds },
	{ "broadwell/solo", { solo, broadwell, four_wide, remainders }, intel_thresholds },
	{ "broadwell/thread", { thread, broadwell, four_wide, remainders }, intel_thresholds },
	{ "skylake/solo", { solo, skylake, four_wide, remainders }, intel_thresholds },
	{ "skylake/thread", { thread, skylake, four_wide, remainders }, intel_thresholds },
	{ "icelake/events", { icelake, slotted, slotted_2 }, intel_thresholds },
	{ "icelake/programmable", { programmable_slots, icelake, slotted, slotted_2 }, intel_thresholds },
	{ "goldencove/events", { goldencove, slotted, slotted_2 }, intel_thresholds },
	{ "goldencove/programmable", { programmable_slots, goldencove, slotted, slotted_2 }, intel_thresholds },
	{ "lioncove/events", { lioncove, slotted, slotted_2 }, intel_thresholds },
	{ "lioncove/programmable", { programmable_slots, lioncove, slotted, slotted_2 }, intel_thresholds },
	{ "coyotecove/events", { coyotecove, slotted }, intel_thresholds },
	{ "coyotecove/programmable", { programmable_slots, coyotecove, slotted }, intel_thresholds },
	{ "gracemont/events", { gracemont, atom, atom_2 }, atom_thresholds },
	{ "crestmont/events", { crestmont, atom, atom_2 }, atom_thresholds },
	{ "skymont/events", { skymont, atom, atom_2 }, atom_thresholds },
	{ "darkmont/events", { summed_slots, skymont, atom, atom_2 }, atom_thresholds },
	{ "arcticwolf/events", { summed_slots, skymont, atom }, atom_thresholds },
	{ "zen4/events", { zen4, zen, remainders }, NULL },
	{ "zen4/watchdog", { five_counters, zen4, zen, remainders }, NULL },
	{ "zen5/events", { zen5, zen, remainders }, NULL },
	{ "zen5/watchdog", { five_counters, zen5, zen, remainders }, NULL },
	{ "zen6/events", { zen6, zen5, zen, remainders }, NULL },
	{ "zen6/watchdog", { five_counters, zen6, zen5, zen, remainders }, NULL },
	{ "neoverse-n2-r0p0/events", { n2_erratum, neoverse_n2, neoverse }, NULL },
	{ "neoverse-n2-r0p3/events", { neoverse_n2, neoverse }, NULL },
	{ "neoverse-v1/events", { neoverse_v1, neoverse }, NULL },
	{ "neoverse-v2/events", { neoverse }, NULL },
	{ "neoverse-n3/events", { neoverse_n3, neoverse_3, neoverse }, NULL },
	{ "neoverse-v3/events", { neoverse_v3, neoverse_3, neoverse }, NULL },
	{ NULL, { NULL }, NULL },
};

const char *const certain_symbols[] = {
	"S", "clk", "xclk", "cyc", "C",
	"inst", "retired", "issued", "dispatched", "ex1",
	"misp", "recovery", "wasted", "wrong_path",
	"undelivered", "front", "front_cycles",
	"backend", "back", "back_cycles", "stalled", "stall", "memstall", "memory", "back_memory", "wait", "waitload",
	NULL,
};
// clang-format on

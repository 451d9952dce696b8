// The machine that perforate-simulated runs on, which the words of SIMULATED_PMU describe.
//
// The first may name a real one: skylake, icelake, sapphirerapids, alderlake, zen2 to zen5, kvm or neoverse. Without
// that, it has four counters that take any event, are shared out exactly evenly, and can be read only at a stop.
// The other words change it. A flag is turned off with =0, and X is in hexadecimal with 0x.
//
//   counters=N   general counters             watchdog, smt, slots, user_access
//   busy         something holds them all     amd, family=X, model=X
//   hybrid       two kinds of core            filtered   a hypervisor lets only the basic events count
//   turn=N       microseconds of a turn       X=N        the raw event X counts N for each page fault
//   refused=N    each Nth rdpmc of the program faults, as on a core that lacks the counter
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Sets of counters have a bit for each, as the x86 driver's have.
enum { FIRST_FIXED = 32, MOST_COUNTERS = 64, MOST_KINDS = 2 };
#define FIXED(number) (UINT64_C(1) << (FIRST_FIXED + (number)))
#define GENERAL ((UINT64_C(1) << FIRST_FIXED) - 1)

// Events whose `bits` lie from `first` to `last` can use only these counters.
struct constraint {
	uint64_t bits, first, last, counters;
};

struct core_kind {
	const char *pmu;
	uint32_t type;
	unsigned general, fixed;	      // How many counters of each sort.
	const struct constraint *constraints; // The first that matches holds. A row of zeroes ends them.
};

enum maker { INTEL, AMD, ARM };

struct machine {
	const char *name;
	enum maker maker;
	unsigned family, model;
	struct core_kind kinds[MOST_KINDS]; // With two, CPU 1 is of the second kind.
	bool smt, watchdog, user_access, has_slow_reads;
	// The rest come from the other words.
	bool has_slots, is_busy, is_filtered;
	size_t kind_count;
	uint64_t refused_reads;
	uint64_t turn; // Nanoseconds on a CPU between two rotations. 0 stands for turns that are endlessly short.
};

// What the hardware makes of an event.
struct behaviour {
	size_t kind;
	uint64_t counters;
	uint64_t per_fault, per_reading; // What it counts for a page fault, and when the thread reads its counters.
};

const struct machine *machine(void);
bool machine_handles(const struct perf_event_attr *attr);
// 0, or the errno of perf_event_open.
int machine_look_up(const struct perf_event_attr *attr, struct behaviour *out);
// The counters that the NMI watchdog can use. It is a pinned count of cycles on each CPU.
uint64_t machine_watchdog_counters(size_t kind);

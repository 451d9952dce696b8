// Which top-down model a CPU needs.
#pragma once

#include "base/error.h"
#include "metric/models.h"

enum cpu_vendor { VENDOR_OTHER, VENDOR_INTEL, VENDOR_AMD, VENDOR_ARM };

struct cpu_identity {
	enum cpu_vendor vendor;
	unsigned family, model, revision; // On Arm: implementer, part, and variant * 16 + revision.
	const char *pmu;		  // The kind of core, by the name of its PMU.
	bool smt;			  // Cores are shared between threads.
	bool has_slots_counter;
	bool watchdog; // It holds a counter.
};

// Sets the vendor and its numbers from the text of /proc/cpuinfo.
void cpu_identify(const char *cpuinfo, struct cpu_identity *cpu);
MUST_CHECK struct error *topdown_model_for(const struct cpu_identity *cpu, const struct topdown_model **out);

// Which events threads can read for themselves, and what the runtime is told about them.
#pragma once

#include "patch/state.h"

// NULL, or why every probe has to trap. The caller frees it.
char *settings_choose(struct patch_run *run, const struct tracee *tracee);
// Measures the rate of the CPU's clock, over the time since settings_choose.
uint64_t settings_tick_scale(const struct patch_run *run);
// By how much CLOCK_MONOTONIC is now ahead of the threads' clock.
int64_t settings_clock_error(const struct patch_run *run);
// Fills in a space that is at `address` for the runtime.
void settings_describe(const struct patch_run *run, const struct account_settings *account, struct runtime_space *space,
		       uint64_t address);
// For one of the plan's events that threads read from the CPU.
size_t settings_counter_of(const struct patch_run *run, size_t event);
// Makes every page the blank one. `address` is where the thread has `counters`.
void settings_clear_pages(struct runtime_counters *counters, uint64_t address);

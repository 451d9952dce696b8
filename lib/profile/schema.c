#include "profile/schema.h"

#include "profile/profile.h"

#define ALWAYS(record, key, member, type)                                                                              \
	{                                                                                                              \
		key, offsetof(struct record, member), FIELD_##type, false                                              \
	}
#define IF_SET(record, key, member, type)                                                                              \
	{                                                                                                              \
		key, offsetof(struct record, member), FIELD_##type, true                                               \
	}

const struct field run_fields[] = {
	ALWAYS(profile, "producer", producer, TEXT),
	ALWAYS(profile, "command", command, TEXTS),
	ALWAYS(profile, "started", started, TEXT),
	ALWAYS(profile, "elapsed", elapsed, NUMBER),
	ALWAYS(profile, "exit_status", exit_status, NUMBER),
	ALWAYS(profile, "run_count", run_count, NUMBER),
	ALWAYS(profile, "ranks", ranks, NUMBER),
	IF_SET(profile, "rank", rank, TEXT),
	IF_SET(profile, "harness", harness, TEXT),
	ALWAYS(profile, "engine", engine, TEXT),
	ALWAYS(profile, "stop_cost", stop_cost, NUMBER),
	ALWAYS(profile, "stub_cost", stub_cost, NUMBER),
	IF_SET(profile, "counter_reads", counter_reads, TEXT),
	IF_SET(profile, "read_cost", read_cost, NUMBER),
	ALWAYS(profile, "trapping_sites", trapping_sites, TEXTS),
	ALWAYS(profile, "scope", scope, TEXT),
	IF_SET(profile, "topdown_model", topdown, TEXT),
	IF_SET(profile, "topdown_level", topdown_level, NUMBER),
	ALWAYS(profile, "notes", notes, TEXTS),
	{ 0 },
};

const struct field machine_fields[] = {
	ALWAYS(profile, "cpu", cpu, TEXT),
	ALWAYS(profile, "cpus", cpus, NUMBER),
	ALWAYS(profile, "architecture", architecture, TEXT),
	ALWAYS(profile, "kernel", kernel, TEXT),
	{ 0 },
};

const struct field file_fields[] = {
	ALWAYS(profile_file, "path", path, TEXT),
	ALWAYS(profile_file, "build_id", build_id, TEXT),
	{ 0 },
};

const struct field metric_fields[] = {
	ALWAYS(profile_metric, "name", name, TEXT),
	ALWAYS(profile_metric, "formula", formula, TEXT),
	{ 0 },
};

const struct field event_fields[] = {
	ALWAYS(profile_event, "name", key, TEXT),      ALWAYS(profile_event, "canonical", canonical, TEXT),
	ALWAYS(profile_event, "unit", unit, TEXT),     ALWAYS(profile_event, "method", method, TEXT),
	IF_SET(profile_event, "hidden", hidden, FLAG), { 0 },
};

const struct field region_fields[] = {
	ALWAYS(region_result, "calls", calls, NUMBER),
	ALWAYS(region_result, "outermost", outermost, NUMBER),
	ALWAYS(region_result, "unwound", unwound, NUMBER),
	ALWAYS(region_result, "unfinished", unfinished, NUMBER),
	ALWAYS(region_result, "migrated", migrated, NUMBER),
	ALWAYS(region_result, "skipped", skipped, NUMBER),
	IF_SET(region_result, "call_runs", call_runs, NUMBERS),
	IF_SET(region_result, "pattern", pattern, TEXT),
	IF_SET(region_result, "slowest_rank", slowest_rank, TEXT),
	ALWAYS(region_result, "location", location, TEXT),
	ALWAYS(region_result, "files", files, TEXTS),
	ALWAYS(region_result, "inlined_copies", inlined_copies, NUMBER),
	ALWAYS(region_result, "shares_body_with", aliases, TEXTS),
	ALWAYS(region_result, "probe_time", probe_time, NUMBER),
	ALWAYS(region_result, "trapped_crossings", trapped_crossings, NUMBER),
	ALWAYS(region_result, "slowest_call", slowest_call, NUMBER),
	ALWAYS(region_result, "slowest_tid", slowest_tid, NUMBER),
	ALWAYS(region_result, "notes", notes, TEXTS),
	IF_SET(region_result, "contexts_are_cut", contexts_are_cut, FLAG),
	IF_SET(region_result, "callers_are_missing", callers_are_missing, FLAG),
	IF_SET(region_result, "by", by, TEXT),
	IF_SET(region_result, "per", per, TEXT),
	IF_SET(region_result, "iterations", iterations, NUMBER),
	IF_SET(region_result, "slowest_wanted", slowest_wanted, NUMBER),
	{ 0 },
};

const struct field group_fields[] = {
	ALWAYS(region_result, "calls", calls, NUMBER),
	IF_SET(region_result, "call_runs", call_runs, NUMBERS),
	IF_SET(region_result, "slowest_call", slowest_call, NUMBER),
	IF_SET(region_result, "slowest_tid", slowest_tid, NUMBER),
	{ 0 },
};

const struct field unit_fields[] = {
	IF_SET(region_result, "units", units, NUMBER),
	IF_SET(region_result, "unit_runs", unit_runs, NUMBERS),
	IF_SET(region_result, "calls_without_units", calls_without_units, NUMBER),
	{ 0 },
};

const struct field off_cpu_fields[] = {
	ALWAYS(off_cpu, "blocked", blocked, NUMBER),
	ALWAYS(off_cpu, "preempted", preempted, NUMBER),
	IF_SET(off_cpu, "off_cpu_division_estimated", is_estimate, FLAG),
	{ 0 },
};

const struct field slow_call_fields[] = {
	ALWAYS(slow_call, "call", number, NUMBER),
	ALWAYS(slow_call, "pid", pid, NUMBER),
	ALWAYS(slow_call, "tid", tid, NUMBER),
	ALWAYS(slow_call, "start", start, NUMBER),
	ALWAYS(slow_call, "ending", ending, TEXT),
	IF_SET(slow_call, "origin", origin, TEXT),
	{ 0 },
};

const struct field inner_fields[] = {
	ALWAYS(inner_calls, "name", name, TEXT),
	ALWAYS(inner_calls, "calls", calls, NUMBER),
	ALWAYS(inner_calls, "time", time, NUMBER),
	{ 0 },
};

const struct field figure_fields[] = {
	ALWAYS(figure, "total", total, NUMBER),
	ALWAYS(figure, "self", self, NUMBER),
	ALWAYS(figure, "min", min, NUMBER),
	ALWAYS(figure, "p50", p50, NUMBER),
	ALWAYS(figure, "p99", p99, NUMBER),
	ALWAYS(figure, "max", max, NUMBER),
	IF_SET(figure, "counted", counted, NUMBER),
	IF_SET(figure, "sampled", sampled, NUMBER),
	IF_SET(figure, "rank_min", rank_min, NUMBER),
	IF_SET(figure, "rank_max", rank_max, NUMBER),
	IF_SET(figure, "runs", runs, NUMBERS),
	IF_SET(figure, "p50_runs", p50_runs, NUMBERS),
	IF_SET(figure, "p99_runs", p99_runs, NUMBERS),
	IF_SET(figure, "max_runs", max_runs, NUMBERS),
	{ 0 },
};

const struct field thread_fields[] = {
	ALWAYS(thread_result, "pid", pid, NUMBER),
	ALWAYS(thread_result, "tid", tid, NUMBER),
	ALWAYS(thread_result, "name", name, TEXT),
	ALWAYS(thread_result, "calls", calls, NUMBER),
	ALWAYS(thread_result, "outermost", outermost, NUMBER),
	{ 0 },
};

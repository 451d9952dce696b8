// What tables say in words, in every format for people.
#pragma once

#include "compare/gate.h"

#define BENCHMARKS_REMARK "The figures are those of one iteration, without the benchmark's set-up."

// Whether tables for people have it.
bool event_is_shown(const struct profile *profile, size_t event);
// Those of one event in a call that has `marks`.
unsigned call_marks(const struct profile *profile, size_t event, unsigned marks);
const char *status_words(enum region_status status);
// The facts that go beside a region's figures, and the sentences that go below. Both are arrays of owned strings.
char **region_facts(const struct profile *profile, const struct region_result *region, bool with_metrics);
char **region_remarks(const struct profile *profile, const struct region_result *region);
// One sentence, or NULL without --per. The caller frees it.
char *costs_per_unit(const struct profile *profile, const struct region_result *region);
// "region[key]", as a limit names it, or the region alone if `key` is NULL. The caller frees it.
char *group_title(const char *region, const char *key);
char *row_title(const struct change_row *row); // The caller frees it.
// NULL if it has rows.
const char *pair_absence(const struct region_pair *pair);
// The sentences below a comparison.
char **comparison_remarks(const struct comparison *comparison);
// The caller frees it.
char *gates_summary(const struct gate_result *gates);
// One sentence. The caller frees it.
char *gate_describe(const struct gate_result *result);

// Limits that make a run or a comparison fail.
#pragma once

#include "compare/compare.h"
#include "compare/limit.h"

enum gate_outcome {
	GATE_PASSED,
	GATE_EXCEEDED,
	GATE_UNMEASURED,
	GATE_SKIPPED,
	GATE_UNJUDGED, // The sides were not measured alike. That is no fault of the program's, so it does not fail.
	GATE_OUTCOME_COUNT,
};
extern const char *const gate_outcome_names[];

// One limit on one region. It borrows from the limits and the profiles.
struct gate_result {
	const struct limit *limit;
	const char *region; // NULL if the limit matched none.
	const char *key;    // Of one of its groups, or NULL.
	const char *event, *unit;
	enum gate_outcome outcome;
	const char *reason; // Why it is unmeasured, skipped or unjudged.
	// Against a budget, the estimate and the bounds are values, and not fractions.
	struct change change;
	struct region_pair pair;       // Of the region or the group. Zeroed if the limit matched none.
	const struct profile *profile; // The new side.
};

static inline bool gate_failed(const struct gate_result *result)
{
	return result->outcome == GATE_EXCEEDED || result->outcome == GATE_UNMEASURED;
}

// It is past the limit, and passed only because its interval is not.
static inline bool gate_is_doubtful(const struct gate_result *result)
{
	return result->outcome == GATE_PASSED && result->change.estimate > result->limit->value &&
	       result->change.low < result->change.high;
}

// Whether the user must be told, also where passes go unmentioned.
static inline bool gate_needs_notice(const struct gate_result *result)
{
	return gate_failed(result) || result->outcome == GATE_UNJUDGED || gate_is_doubtful(result);
}

// Before a run: fails if `runs` are too few for some limit ever to be exceeded, or if a limit's event will be
// missing or distorted. `events` has the run's events.
MUST_CHECK struct error *gates_check_runs(const struct limit *limits, const struct profile *events, size_t regions,
					  size_t runs);
// Before a run too: fails if a relative limit could not be judged against that profile.
MUST_CHECK struct error *gates_check_baseline(const struct limit *limits, const struct profile *events,
					      const struct profile *baseline);
// `comparison` is NULL for `profile` alone, and otherwise has it as its new side. The caller frees the array *out.
MUST_CHECK struct error *gates_apply(const struct limit *limits, const struct profile *profile,
				     const struct comparison *comparison, struct gate_result **out);

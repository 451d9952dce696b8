// One line of the self-test: what was expected, what was measured, and the verdict.
#pragma once

#include "measure/trial.h"

enum check_verdict { CHECK_PASSED, CHECK_FAILED, CHECK_SKIPPED, CHECK_VERDICT_COUNT };

struct check {
	enum check_verdict verdict;
	const char *subject;		 // What was run. Several checks in a row may share it.
	const char *name;		 // NULL if the check is of the run as a whole.
	const char *expected, *measured; // NULL if there is no figure.
	const char *remark;		 // Or NULL.
};

// `checks` is an array. These copy the strings.
void checks_add(struct check **checks, struct check check);
void checks_skip(struct check **checks, const char *subject, const char *name, const char *reason);
// NaN fails.
void checks_add_near(struct check **checks, const char *subject, const char *name, double measured, double expected,
		     double tolerance);
void checks_add_between(struct check **checks, const char *subject, const char *name, double measured, double least,
			double most);
// If the trial cannot be run, it adds a check that says why, and returns false. Release `out` either way.
bool checks_run_trial(struct check **checks, const char *subject, struct trial_request request, struct trial *out);
void checks_free(struct check *checks);
DEFINE_SCOPED(checks_free, struct check *)

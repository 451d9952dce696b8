#include "measure/check.h"

#include "counter/refusal.h"

void checks_add(struct check **checks, struct check check)
{
	arrput(*checks,
	       ((struct check){ check.verdict, text_copy(check.subject), text_copy(check.name),
				text_copy(check.expected), text_copy(check.measured), text_copy(check.remark) }));
}

void checks_skip(struct check **checks, const char *subject, const char *name, const char *reason)
{
	checks_add(checks, (struct check){ CHECK_SKIPPED, subject, name, .remark = reason });
}

// With enough decimals to show why a small count failed.
static char *show_number(double value)
{
	return isnan(value) ? text_copy("null") : text_format(fabs(value) < 1000 ? "%.4g" : "%.0f", value);
}

static void add_judged(struct check **checks, const char *subject, const char *name, const char *expected,
		       double measured, bool passed)
{
	SCOPED(free) char *shown = show_number(measured);
	checks_add(checks,
		   (struct check){ passed ? CHECK_PASSED : CHECK_FAILED, subject, name, expected, shown, NULL });
}

void checks_add_near(struct check **checks, const char *subject, const char *name, double measured, double expected,
		     double tolerance)
{
	SCOPED(free) char *text = show_number(expected);
	if (tolerance > 0)
		text_append(&text, tolerance < 10 ? " +-%.2f" : " +-%.0f", tolerance);
	add_judged(checks, subject, name, text, measured, fabs(measured - expected) <= tolerance);
}

void checks_add_between(struct check **checks, const char *subject, const char *name, double measured, double least,
			double most)
{
	SCOPED(free) char *text = text_format("%.3g to %.3g", least, most);
	add_judged(checks, subject, name, text, measured, measured >= least && measured <= most);
}

// The checks ask only for events that the machine should have, so one that is refused or dead is a failure.
bool checks_run_trial(struct check **checks, const char *subject, struct trial_request request, struct trial *out)
{
	SCOPED(error_free) struct error *err = trial_run(request, out);
	if (err)
		checks_add(checks, (struct check){ out->counting || !failed(refusal_of_everything()) ? CHECK_FAILED
												     : CHECK_SKIPPED,
						   subject, .remark = err->message });
	return !err;
}

void checks_free(struct check *checks)
{
	FOR_EACH(check, checks) {
		free((void *)check->subject);
		free((void *)check->name);
		free((void *)check->expected);
		free((void *)check->measured);
		free((void *)check->remark);
	}
	arrfree(checks);
}

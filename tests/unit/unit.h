// Shared by the unit tests, which run in the project's top folder.
#pragma once

#include "base/containers.h"
#include "base/error.h"
#include "base/text.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RUN_TESTS(...)                                                                                                 \
	int main(void)                                                                                                 \
	{                                                                                                              \
		const struct CMUnitTest tests[] = { __VA_ARGS__ };                                                     \
		return cmocka_run_group_tests(tests, NULL, NULL);                                                      \
	}

static inline void assert_ok(struct error *err)
{
	if (err)
		fail_msg("%s", err->message);
}

static inline void assert_error(struct error *err, const char *part)
{
	if (!err || !strstr(err->message, part))
		fail_msg("expected an error with '%s', and got: %s", part, err ? err->message : "none");
	error_free(err);
}

static inline void assert_near(double value, double expected, double tolerance)
{
	if (!(fabs(value - expected) <= tolerance))
		fail_msg("%.9g is not within %g of %.9g", value, tolerance, expected);
}

// Seeded, so that a failure repeats.
static inline uint32_t random_below(unsigned short seed[3], uint32_t limit)
{
	return (uint32_t)(erand48(seed) * limit);
}

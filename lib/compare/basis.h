// What of a figure is compared or limited.
#pragma once

#include <stdbool.h>

enum basis {
	BASIS_CALLS,
	BASIS_TOTAL,
	BASIS_PER_CALL,
	BASIS_SHARE,
	BASIS_PER_UNIT,
	BASIS_P50,
	BASIS_P99,
	BASIS_MAX,
	BASIS_COUNT
};

extern const char *const basis_names[BASIS_COUNT];
extern const char *const basis_suffixes[BASIS_COUNT]; // What follows an event's name, such as "/call"; or "".

// Whether it is the cost of one of the calls, and not a sum over them.
static inline bool basis_is_of_one_call(enum basis basis)
{
	return basis == BASIS_P50 || basis == BASIS_P99 || basis == BASIS_MAX;
}

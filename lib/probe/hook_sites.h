// Where a file has the functions and the system calls that perforate must hear of.
#pragma once

#include "tracee/address_space.h"

struct hook_site {
	uint64_t address;
	enum hook hook;
};

// An array, by link-time address.
const struct hook_site *hooks_of(struct tracee *tracee, const struct loaded *loaded);
bool binary_has_sanitizer(struct binary *bin);

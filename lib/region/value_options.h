// What the user wants to know of each call.
#pragma once

#include <stdint.h>

enum value_role { VALUE_BY, VALUE_PER, VALUE_SHOW };

struct value_option {
	enum value_role role;
	const char *text; // [REGION:]VALUE
};

struct value_options {
	struct value_option *options; // array
	uint64_t slowest;	      // How many of each region's calls to keep.
};

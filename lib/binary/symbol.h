// A function that has a body of its own, as a symbol table describes it.
#pragma once

#include "binary/name.h"
#include "binary/span.h"

struct symbol {
	struct span span;
	struct name name;
	const char *version; // Or NULL.
	bool is_ifunc;	     // The code is a resolver, which returns the body to use.
	bool is_global;
	bool is_typed; // Labels in assembly often are not.
};

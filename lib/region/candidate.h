// A body or a set of inlined copies whose name a spec matches.
#pragma once

#include "binary/inlines.h"
#include "binary/symbol.h"

struct candidate {
	enum match match;
	struct name *name;     // The one that matched.
	struct symbol *symbol; // Or NULL, and then `inlined` is not.
	struct inlined_function *inlined;
	bool is_closure;	 // Of the function that matched.
	const char *async_block; // The name of one inside it, or NULL.
};

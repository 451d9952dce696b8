// A function's parameters and results, and where its language's convention puts them.
#pragma once

#include "arch/convention.h"
#include "binary/types.h"
#include "binary/units.h"
#include "region/value_expression.h"

enum language { LANGUAGE_OTHER, LANGUAGE_C, LANGUAGE_RUST, LANGUAGE_GO }; // C stands for C++ too.

struct parameter {
	const char *name; // Or NULL.
	struct type type;
	Dwarf_Die instance; // Its entry in this body or copy. Zeroed if there is none.
	// Arrays: where the convention puts it, if that is known; and where it can be read.
	struct fragment *passed, *place;
	bool is_passed; // The convention is known this far, even if it has no fragment there.
};

struct signature {
	enum language language;
	bool is_by_llvm;
	bool is_described;			// DWARF tells of its parameters, or that it has none.
	struct parameter *parameters, *results; // arrays
};

// `function` is the entry of a body or of an inlined copy.
void signature_read(struct binary *bin, struct unit *unit, Dwarf_Die *function, struct signature *out);
void signature_release(struct signature *signature);

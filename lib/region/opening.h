// A place where calls of a region begin.
#pragma once

#include "binary/inlines.h"
#include "binary/locations.h"

struct opening {
	enum { OPENING_RANGE, OPENING_FUNCTION, OPENING_COPY } kind;
	const struct inlined_copy *copy;
	const struct row *start; // Of a range.
	int64_t view;		 // As in struct code_point.
	bool is_clone;		 // It stands in for a function, whose parameters it need not take as that does.
	bool keeps_result;	 // A clone that returns what its function does.
	bool is_named_clone;	 // The user has named the clone itself, and so means its own registers.

	// The site builder fills these in.
	struct binary *binary;
	struct binary *program; // The one that the user ran, or NULL.
	uint64_t address;	// Of the instruction.
	uint64_t site;		// Of its probe, which may have had to move.
};

// A place where calls of a region begin.
#pragma once

#include "binary/inlines.h"
#include "binary/symbol.h"

struct opening {
	enum { OPENING_FUNCTION, OPENING_COPY, OPENING_RANGE } kind;
	struct binary *binary;
	uint64_t address; // Of the instruction.
	uint64_t site;	  // Of its probe, which may have had to move.
	const struct inlined_copy *copy;
	bool is_clone; // The function stands in for another, whose parameters it need not take as that does.
};

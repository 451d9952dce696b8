// A function's calls, callers and callees, for the head of its listing.
#pragma once

#include "report/annotation/annotation.h"

// Writes nothing without a call graph.
void write_function_calls(const struct annotation *annotation, const struct code_function *function, struct style style,
			  FILE *stream);

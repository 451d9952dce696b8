// Go's assembly and its compiled code pass arguments differently, and call each other through wrappers.
#pragma once

#include "binary/symbols.h"

// The function of the same name to which this one only passes on its calls, or NULL.
struct symbol *binary_go_wrapped(struct binary *bin, const struct symbol *wrapper);

// Where a function ends if its symbol does not say, as is common in assembly.
#pragma once

#include "binary/binary.h"
#include "binary/symbol.h"

// Fills in the empty spans of the sorted array.
void symbols_find_sizes(struct binary *bin, struct symbol *symbols);

// Compilers move a loop's test to its bottom. The statements of a `for` line then all lie after the first pass through
// the body, and a range that starts there must open where the loop is entered.
#pragma once

#include "binary/lines.h"

// Where a start is the heading of a loop, adds to the sorted array *starts the ways into that loop which pass no start.
void add_loop_entries(struct binary *bin, struct row **starts, const struct row *ends);

// Where the direct jumps and calls of a whole file can go.
#pragma once

#include "binary/binary.h"

// Whether one that lies outside the array `ignored` can land in `targets`, which is a few bytes long. The first call
// reads all the file's code. In code that no symbol or unwind table describes, whatever looks like a jump counts.
bool binary_may_jump_into(struct binary *bin, struct span targets, const struct span *ignored);
// Whether the word is in the GOT, and so holds no label of a function's own.
bool binary_is_linker_slot(const struct binary *bin, uint64_t address);

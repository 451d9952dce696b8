// The functions that the compiler copied into others, from DWARF.
#pragma once

#include "binary/binary.h"
#include "binary/lines.h"
#include "binary/name.h"

struct inlined_copy {
	struct span *spans; // array, not empty
	uint64_t entry;	    // Where the compiler says that it begins, or 0.
	unsigned depth;	    // How many other copies it lies in.
	struct unit *unit;
	Dwarf_Die die;
};

struct inlined_function {
	struct name name;
	const char *file; // Or NULL.
	int line, column;
	struct inlined_copy *copies; // array
};

// An array.
struct inlined_function *binary_inlined_functions(struct binary *bin);
// The one that has this abstract entry, or NULL.
struct inlined_function *binary_inlined_function(struct binary *bin, const Dwarf_Die *origin);
// Where the function that starts at `entry` is in the source, even if its first instruction is another function's.
bool binary_function_place(struct binary *bin, uint64_t entry, struct row *out);

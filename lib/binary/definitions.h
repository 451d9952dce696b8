// The definitions of types and variables, by name, in all of a binary's units.
#pragma once

#include "binary/units.h"

struct definition {
	struct unit *unit;
	Dwarf_Die die;
	char *full_name; // With its namespaces and classes.
};

// An array of the structures, classes, unions and variables whose own name is this, in whatever namespace.
const struct definition *binary_definitions(struct binary *bin, const char *name);
// The same as a definition's. The caller frees it.
char *entry_full_name(const Dwarf_Die *die);

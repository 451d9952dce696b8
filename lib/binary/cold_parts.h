// Pairs functions with the parts that the compiler split off them, by name: `f` and `f.cold`.
#pragma once

#include "binary/symbols.h"

// Each returns an array. Static functions of several files can have one name.
struct symbol *const *binary_cold_parts_of(struct binary *bin, const struct symbol *function);
struct symbol *const *binary_owners_of(struct binary *bin, const struct symbol *cold_part);

// The functions of a binary that have a body of their own.
#pragma once

#include "binary/binary.h"
#include "binary/symbol.h"

// An array, sorted by address.
struct symbol *binary_symbols(struct binary *bin);
// The innermost symbol around `address`, or NULL.
struct symbol *binary_symbol_around(struct binary *bin, uint64_t address);
// The first of the symbols that start at `address`, or NULL. The others follow it.
struct symbol *binary_symbol_at(struct binary *bin, uint64_t address);
// Of the symbols that start where this one does, the one that a program is likeliest to call it by.
struct symbol *binary_usual_symbol(struct binary *bin, struct symbol *symbol);
// By its raw name. NULL if there is none.
struct symbol *binary_symbol_named(struct binary *bin, const char *raw);
// The function around `address`, by symbols or else by unwind tables.
bool binary_function_around(struct binary *bin, uint64_t address, struct span *out);

// An array of the symbols that it needs from other files.
const char **binary_imports(struct binary *bin);
enum dialect binary_dialect(struct binary *bin);
// False if only the exported names are left.
bool binary_has_local_symbols(struct binary *bin);
// The address of a variable, or 0.
uint64_t binary_variable(struct binary *bin, const char *raw, uint64_t *size);

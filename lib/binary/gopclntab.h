// The function table that the Go runtime keeps for itself, and that stripping therefore leaves.
#pragma once

#include "binary/symbol.h"

// The code that a table covers. From Go 1.18 on, that is relative to the start of Go's code. False if it is no table.
bool gopclntab_extent(const uint8_t *table, size_t size, struct span *out, bool *is_relative);
// Appends to the array *symbols, with `text_start` added to each address. The names point into `table`.
void gopclntab_read(const uint8_t *table, size_t size, uint64_t text_start, struct symbol **symbols);

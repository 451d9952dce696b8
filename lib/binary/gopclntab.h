// The function table that the Go runtime keeps for itself, and that stripping therefore leaves.
#pragma once

#include "binary/symbol.h"

// Appends to the array *symbols. The names point into `table`.
void gopclntab_read(const uint8_t *table, size_t size, uint64_t text_start, struct symbol **symbols);

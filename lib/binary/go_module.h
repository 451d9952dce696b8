// Finds a Go program's function table, and the code that it describes.
#pragma once

#include "binary/binary.h"
#include "binary/symbol.h"

// Appends to the array *symbols. False, with nothing appended, if no table agrees with the file.
bool go_module_read(const struct binary *bin, struct symbol **symbols);

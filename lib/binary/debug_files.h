// Finds the symbols and DWARF that were taken out of a file. libdwfl's own search is not used, because it loads
// libdebuginfod and libcurl for every stripped file, and cannot look inside another mount namespace.
#pragma once

#include "binary/binary.h"

// Each is NULL if there is none.
Dwarf *binary_dwarf(struct binary *bin);
Elf *binary_debug_elf(struct binary *bin);
Elf *binary_mini_debug_elf(struct binary *bin);

// The file that holds the DWARF, or else the binary, as perforate can open it.
const char *binary_dwarf_path(struct binary *bin);
// Why DWARF that is there could not be opened, or not all of it. Otherwise NULL.
const char *binary_dwarf_problem(struct binary *bin);
// BOLT moves code after linking, and leaves some of the DWARF as it was.
bool binary_was_bolted(const struct binary *bin);
// The format before DWARF, which is not read.
bool binary_has_stabs(const struct binary *bin);

// How to get names for a stripped file, as a clause of a hint.
const char *binary_debug_advice(void);

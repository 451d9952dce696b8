// Finds the symbols and DWARF that were taken out of a file. libdwfl's own search is not used, because it loads
// libdebuginfod and libcurl for every stripped file, and cannot look inside another mount namespace.
#pragma once

#include "binary/binary.h"

// Each is NULL if there is none.
Dwarf *binary_dwarf(struct binary *bin);
Elf *binary_debug_elf(struct binary *bin);
Elf *binary_mini_debug_elf(struct binary *bin);

// How to get names for a stripped file, as a clause of a hint.
const char *binary_debug_advice(void);

// The tables that the dynamic segment leads to. The loader needs no section headers to find them, so a file may have
// none.
#pragma once

#include "binary/binary.h"

// Each is NULL if there is none.
Elf_Data *binary_dynamic_symbols(const struct binary *bin);
Elf_Data *binary_symbol_versions(const struct binary *bin);
Elf_Data *binary_version_definitions(const struct binary *bin);
// An array of the tables of relocations that are applied as the program starts. The caller frees the array.
Elf_Data **binary_relocations(const struct binary *bin);

// Sections and notes of any ELF file, be it a binary or its debug file.
#pragma once

#include <gelf.h>

// NULL if it is absent or has no bytes in the file. `header` may be NULL.
Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header);
// The caller frees it. NULL if there is none.
char *elf_build_id(Elf *elf);
char *bytes_as_hex(const void *bytes, size_t size);

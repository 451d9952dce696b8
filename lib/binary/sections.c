#include "binary/sections.h"

#include "base/text.h"

#include <elfutils/libdwelf.h>

Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;
	GElf_Shdr unused;
	header = header ? header : &unused;
	if (!elf || elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *found = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
		if (found && text_equal(found, name) && header->sh_type != SHT_NOBITS)
			return section;
	}
	return NULL;
}

char *bytes_as_hex(const void *bytes, size_t size)
{
	char *hex = NULL;
	for (size_t i = 0; i < size; i++)
		text_append(&hex, "%02x", ((const uint8_t *)bytes)[i]);
	return hex;
}

char *elf_build_id(Elf *elf)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
	return size > 0 ? bytes_as_hex(id, (size_t)size) : NULL;
}

#include "patch/image.h"

#include <elf.h>
#include <string.h>

static const Elf64_Ehdr *const header = (const Elf64_Ehdr *)runtime_image;

size_t runtime_size(void)
{
	return ((const Elf64_Phdr *)(runtime_image + header->e_phoff))->p_filesz;
}

struct runtime_table runtime_offsets(void)
{
	struct runtime_table table;
	memcpy(&table, runtime_image + header->e_entry, sizeof table);
	for (size_t i = 0; i < RUNTIME_ENTRIES; i++)
		table.entries[i] += (int32_t)header->e_entry;
	table.finish_trap += (int32_t)header->e_entry;
	table.request_trap += (int32_t)header->e_entry;
	table.risky_read += (int32_t)header->e_entry;
	table.failed_read += (int32_t)header->e_entry;
	return table;
}

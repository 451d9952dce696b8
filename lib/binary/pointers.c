#include "binary/pointers.h"

#include "arch/arch.h"
#include "binary/dynamic.h"

#include <string.h>

enum { WORD = sizeof(uint64_t) };

static bool is_relative(const GElf_Rela *relocation)
{
	return GELF_R_TYPE(relocation->r_info) == arch.relocation_relative;
}

void binary_read_pointers(const struct binary *bin, uint64_t address, size_t count, uint64_t *out)
{
	SCOPED(array_free) Elf_Data **tables = binary_relocations(bin);
	GElf_Rela relocation;
	size_t available;
	const uint8_t *bytes = binary_bytes(bin, address, &available);
	memset(out, 0, count * WORD);
	if (bytes)
		memcpy(out, bytes, LESSER(available, count * WORD));
	FOR_EACH(table, tables)
		for (int i = 0; gelf_getrela(*table, i, &relocation); i++)
			if (is_relative(&relocation) && relocation.r_offset - address < count * WORD)
				out[(relocation.r_offset - address) / WORD] = (uint64_t)relocation.r_addend;
}

uint64_t *binary_pointers_to(const struct binary *bin, uint64_t target)
{
	SCOPED(array_free) Elf_Data **tables = binary_relocations(bin);
	GElf_Rela relocation;
	uint64_t *slots = NULL;
	FOR_EACH(table, tables)
		for (int i = 0; gelf_getrela(*table, i, &relocation); i++)
			if (is_relative(&relocation) && (uint64_t)relocation.r_addend == target)
				arrput(slots, relocation.r_offset);
	FOR_EACH(segment, bin->segments) {
		size_t size = segment->writable ? segment->span.end - segment->span.start : 0;
		for (size_t at = -segment->span.start % WORD; at + WORD <= size; at += WORD)
			if (!memcmp(bin->bytes + segment->offset + at, &target, WORD))
				arrput(slots, segment->span.start + at);
	}
	return slots;
}

struct code_pointer *binary_code_pointers(const struct binary *bin)
{
	SCOPED(array_free) Elf_Data **tables = binary_relocations(bin);
	Elf_Data *symbols = binary_dynamic_symbols(bin);
	struct code_pointer *pointers = NULL;
	GElf_Rela relocation;
	GElf_Sym symbol;
	FOR_EACH(table, tables) {
		for (int i = 0; gelf_getrela(*table, i, &relocation); i++) {
			struct code_pointer pointer = { .slot = relocation.r_offset };
			int index = (int)GELF_R_SYM(relocation.r_info);
			if (GELF_R_TYPE(relocation.r_info) == arch.relocation_irelative)
				pointer.resolver = (uint64_t)relocation.r_addend;
			else if (index && !relocation.r_addend && gelf_getsym(symbols, index, &symbol))
				pointer.symbol = binary_dynamic_string(bin, symbol.st_name);
			if (pointer.resolver || pointer.symbol)
				arrput(pointers, pointer);
		}
	}
	return pointers;
}

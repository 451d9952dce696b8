#include "binary/dynamic.h"

static Elf_Data *table_of(const struct binary *bin, int64_t tag, uint64_t size, Elf_Type type)
{
	uint64_t address = binary_dynamic_value(bin, tag);
	return address ? binary_table(bin, address, size, type) : NULL;
}

Elf_Data **binary_relocations(const struct binary *bin)
{
	Elf_Data **tables = NULL, *data;
	GElf_Shdr header;
	if ((data = table_of(bin, DT_RELA, binary_dynamic_value(bin, DT_RELASZ), ELF_T_RELA)))
		arrput(tables, data);
	if ((data = table_of(bin, DT_JMPREL, binary_dynamic_value(bin, DT_PLTRELSZ), ELF_T_RELA)))
		arrput(tables, data);
	// A static program has no dynamic segment, and applies those of its ifuncs itself.
	for (Elf_Scn *section = NULL; !bin->dynamic && (section = elf_nextscn(bin->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC) &&
		    (data = elf_getdata(section, NULL)))
			arrput(tables, data);
	return tables;
}

// The last chain ends at the last symbol. 0 if the table holds none.
static size_t count_by_gnu_hash(const Elf_Data *table)
{
	enum { BUCKET_COUNT, FIRST_SYMBOL, FILTER_SIZE, HEADER_WORDS = 4 };
	size_t length = table ? table->d_size / sizeof(uint32_t) : 0, last = 0;
	if (length < HEADER_WORDS)
		return 0;
	const uint32_t *words = table->d_buf;
	size_t buckets = HEADER_WORDS + 2 * (size_t)words[FILTER_SIZE], chains = buckets + words[BUCKET_COUNT];
	for (size_t i = buckets; i < LESSER(chains, length); i++)
		last = GREATER(last, (size_t)words[i]);
	if (!last || last < words[FIRST_SYMBOL])
		return 0;
	for (size_t at = chains + last - words[FIRST_SYMBOL]; at < length && !(words[at] & 1); at++)
		last++;
	return last + 1;
}

static size_t count_by_relocations(const struct binary *bin)
{
	SCOPED(array_free) Elf_Data **tables = binary_relocations(bin);
	GElf_Rela relocation;
	size_t count = 0;
	FOR_EACH(table, tables)
		for (int i = 0; gelf_getrela(*table, i, &relocation); i++)
			count = GREATER(count, GELF_R_SYM(relocation.r_info) + 1);
	return count;
}

// No entry gives the number of symbols.
static size_t count_symbols(const struct binary *bin)
{
	const Elf_Data *hash = table_of(bin, DT_HASH, 2 * sizeof(uint32_t), ELF_T_WORD);
	if (hash && hash->d_size == 2 * sizeof(uint32_t))
		return ((const uint32_t *)hash->d_buf)[1];
	size_t count = count_by_gnu_hash(table_of(bin, DT_GNU_HASH, UINT64_MAX, ELF_T_WORD));
	return count ? count : count_by_relocations(bin);
}

Elf_Data *binary_dynamic_symbols(const struct binary *bin)
{
	return table_of(bin, DT_SYMTAB, count_symbols(bin) * sizeof(Elf64_Sym), ELF_T_SYM);
}

Elf_Data *binary_symbol_versions(const struct binary *bin)
{
	return table_of(bin, DT_VERSYM, count_symbols(bin) * sizeof(Elf64_Versym), ELF_T_HALF);
}

Elf_Data *binary_version_definitions(const struct binary *bin)
{
	return table_of(bin, DT_VERDEF, UINT64_MAX, ELF_T_VDEF);
}

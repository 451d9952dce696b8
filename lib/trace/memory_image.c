#include "trace/memory_image.h"

enum { DIGESTED_SIZE = 4096, LARGEST_IMAGE = 1 << 30 };

uint64_t memory_image_digest(struct task *task, uint64_t start)
{
	uint8_t bytes[DIGESTED_SIZE];
	return task_read(task, start, bytes, sizeof bytes) && !memcmp(bytes, ELFMAG, SELFMAG)
		       ? stbds_hash_bytes(bytes, sizeof bytes, 0) | 1
		       : 0;
}

// An array of those that are loaded, and the dynamic one. NULL if any is beyond belief.
static Elf64_Phdr *read_segment_headers(struct task *task, uint64_t start)
{
	SCOPED(array_free) Elf64_Phdr *headers = NULL;
	Elf64_Ehdr file;
	Elf64_Phdr header;
	if (!task_read(task, start, &file, sizeof file) || file.e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	for (size_t i = 0; i < file.e_phnum; i++) {
		if (!task_read(task, start + file.e_phoff + i * sizeof header, &header, sizeof header) ||
		    header.p_offset > LARGEST_IMAGE || header.p_filesz > LARGEST_IMAGE)
			return NULL;
		if (header.p_type == PT_LOAD || header.p_type == PT_DYNAMIC)
			arrput(headers, header);
	}
	return TAKE(headers);
}

// glibc adds the bias to these entries in place, and musl does not.
static void undo_relocation(uint8_t *dynamic, size_t size, uint64_t start, uint64_t bias)
{
	static const int64_t tags[] = { DT_HASH,   DT_GNU_HASH, DT_PLTGOT, DT_STRTAB,
					DT_SYMTAB, DT_RELA,	DT_JMPREL, DT_VERSYM };
	Elf64_Dyn entry;
	for (size_t at = 0; at + sizeof entry <= size; at += sizeof entry) {
		memcpy(&entry, dynamic + at, sizeof entry);
		for (size_t i = 0; i < COUNT_OF(tags); i++)
			if (entry.d_tag == tags[i] && entry.d_un.d_ptr >= start)
				entry.d_un.d_ptr -= bias;
		memcpy(dynamic + at, &entry, sizeof entry);
	}
}

struct binary *memory_image_read(struct task *task, uint64_t start, const char *path)
{
	SCOPED(array_free) Elf64_Phdr *headers = read_segment_headers(task, start);
	if (!headers)
		return NULL;
	uint64_t bias = start - (headers->p_vaddr - headers->p_offset), size = sizeof(Elf64_Ehdr);
	FOR_EACH(header, headers)
		size = GREATER(size, header->p_offset + header->p_filesz);
	SCOPED(free) uint8_t *bytes = allocate(size, 1);
	FOR_EACH(header, headers) {
		if (!task_read(task, header->p_vaddr + bias, bytes + header->p_offset, header->p_filesz))
			return NULL;
		if (header->p_type == PT_DYNAMIC)
			undo_relocation(bytes + header->p_offset, header->p_filesz, start, bias);
	}
	Elf64_Ehdr *file = (Elf64_Ehdr *)bytes;
	file->e_shoff = file->e_shnum = file->e_shstrndx = 0;
	struct binary *bin = NULL;
	error_free(binary_from_memory(path, TAKE(bytes), size, &bin));
	return bin;
}

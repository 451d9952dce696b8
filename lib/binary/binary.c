#include "binary/binary.h"

#include "arch/arch.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/sections.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

static struct error *cannot_run(struct error *err)
{
	err->kind = ERROR_PROGRAM_CANNOT_RUN;
	return err;
}

static struct error *truncated(const struct binary *bin)
{
	return cannot_run(
		error_hint(error_new("%s is a truncated or damaged ELF file", bin->path), "build or copy it again"));
}

static struct error *check_header(const struct binary *bin, GElf_Ehdr *header)
{
	if (bin->size < SELFMAG || memcmp(bin->bytes, ELFMAG, SELFMAG) != 0)
		return cannot_run(error_hint(error_new("%s is not an ELF file", bin->path),
					     "name a compiled program or a shared library"));
	if (!gelf_getehdr(bin->elf, header))
		return truncated(bin);
	if (header->e_ident[EI_CLASS] != ELFCLASS64)
		return error_hint(error_new("%s is a 32-bit program", bin->path),
				  "perforate measures %s programs only; rebuild it for that", arch.name);
	if (header->e_machine != arch.elf_machine) {
		const char *machine = dwelf_elf_e_machine_string(header->e_machine);
		return cannot_run(error_hint(
			error_new("%s was built for another CPU (%s)", bin->path, machine ? machine : "unknown"),
			"rebuild it for %s", arch.name));
	}
	if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
		return cannot_run(error_hint(error_new("%s is neither a program nor a shared library", bin->path),
					     "link it first"));
	return NULL;
}

static struct error *read_segments(struct binary *bin, const GElf_Ehdr *file_header)
{
	GElf_Phdr dynamic = { 0 };
	bin->image.start = UINT64_MAX;
	for (int i = 0; i < file_header->e_phnum; i++) {
		GElf_Phdr header;
		if (!gelf_getphdr(bin->elf, i, &header))
			return truncated(bin);
		if (header.p_type == PT_DYNAMIC)
			dynamic = header;
		if (header.p_type == PT_GNU_EH_FRAME)
			bin->frame_index = (struct span){ header.p_vaddr, header.p_vaddr + header.p_filesz };
		if (header.p_type != PT_LOAD && header.p_type != PT_INTERP)
			continue;
		if (header.p_filesz && (header.p_offset > bin->size || header.p_filesz > bin->size - header.p_offset))
			return truncated(bin);
		if (header.p_type == PT_INTERP) {
			if (header.p_filesz && !bin->interpreter)
				bin->interpreter =
					text_copy_part((const char *)bin->bytes + header.p_offset, header.p_filesz);
			continue;
		}
		if (GREATER(header.p_filesz, header.p_memsz) > UINT64_MAX - header.p_vaddr)
			return truncated(bin);
		struct segment segment = { .span = { header.p_vaddr, header.p_vaddr + header.p_filesz },
					   .offset = header.p_offset,
					   .executable = header.p_flags & PF_X,
					   .writable = header.p_flags & PF_W };
		arrput(bin->segments, segment);
		bin->image.start = LESSER(bin->image.start, header.p_vaddr);
		bin->image.end = GREATER(bin->image.end, header.p_vaddr + header.p_memsz);
	}
	bin->dynamic = binary_table(bin, dynamic.p_vaddr, dynamic.p_filesz, ELF_T_DYN);
	return bin->segments ? NULL : truncated(bin);
}

static void read_dynamic(struct binary *bin)
{
	GElf_Dyn entry;
	bin->dynamic_strings = binary_table(bin, binary_dynamic_value(bin, DT_STRTAB),
					    binary_dynamic_value(bin, DT_STRSZ), ELF_T_BYTE);
	for (int i = 0; gelf_getdyn(bin->dynamic, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == DT_TEXTREL || (entry.d_tag == DT_FLAGS && entry.d_un.d_val & DF_TEXTREL))
			bin->has_text_relocations = true;
		else if (entry.d_tag == DT_SONAME && !bin->soname)
			bin->soname = text_copy(binary_dynamic_string(bin, entry.d_un.d_val));
}

static bool holds_go(const struct binary *bin)
{
	static const char build_info[] = "\xff Go buildinf:";
	if (elf_section_named(bin->elf, ".text", NULL))
		return elf_section_named(bin->elf, ".go.buildinfo", NULL) ||
		       elf_section_named(bin->elf, ".gopclntab", NULL);
	FOR_EACH(segment, bin->segments)
		if (segment->writable && segment->span.end > segment->span.start &&
		    memmem(bin->bytes + segment->offset, segment->span.end - segment->span.start, build_info,
			   strlen(build_info)))
			return true;
	return false;
}

static struct error *load(struct binary *bin)
{
	GElf_Ehdr header;
	if (!bin->elf)
		return truncated(bin);
	bin->bytes = (const uint8_t *)elf_rawfile(bin->elf, &bin->size);
	TRY(check_header(bin, &header));
	TRY(read_segments(bin, &header));
	bin->entry = header.e_entry;
	read_dynamic(bin);
	bin->build_id = elf_build_id(bin->elf);
	bin->is_go = holds_go(bin);
	return NULL;
}

static struct binary *binary_new(const char *path, const char *root)
{
	struct binary *bin = NEW(struct binary);
	elf_version(EV_CURRENT);
	*bin = (struct binary){ .path = text_copy(path), .root = text_copy(root), .fd = -1 };
	return bin;
}

struct error *binary_open(const char *source, const char *path, const char *root, struct binary **out)
{
	struct stat status;
	SCOPED(binary_close) struct binary *bin = binary_new(path, root);
	bin->fd = open(source, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (bin->fd < 0 || fstat(bin->fd, &status) != 0)
		return error_from_errno(errno, "cannot read %s", path);
	if (!S_ISREG(status.st_mode))
		return cannot_run(
			error_hint(error_new("%s is not a file", path), "name a program or a shared library"));
	bin->elf = elf_begin(bin->fd, ELF_C_READ_MMAP, NULL);
	TRY(load(bin));
	*out = TAKE(bin);
	return NULL;
}

struct error *binary_from_memory(const char *path, void *bytes, size_t size, struct binary **out)
{
	SCOPED(binary_close) struct binary *bin = binary_new(path, "");
	bin->owned_bytes = bytes;
	bin->elf = elf_memory(bytes, size);
	TRY(load(bin));
	*out = TAKE(bin);
	return NULL;
}

static void drop_tables(struct binary *bin)
{
	FOR_EACH(release, bin->releases)
		(*release)(bin);
	arrfree(bin->releases);
}

void binary_use_debug_files(struct binary *bin)
{
	if (!bin->wants_debug_files)
		drop_tables(bin);
	bin->wants_debug_files = bin->wants_debug_symbols = true;
}

void binary_use_debug_symbols(struct binary *bin)
{
	if (!bin->wants_debug_symbols)
		drop_tables(bin);
	bin->wants_debug_symbols = true;
}

void binary_close(struct binary *bin)
{
	if (!bin)
		return;
	drop_tables(bin);
	elf_end(bin->elf);
	descriptor_close(bin->fd);
	arrfree(bin->segments);
	free(bin->owned_bytes);
	free(bin->path);
	free(bin->root);
	free(bin->soname);
	free(bin->interpreter);
	free(bin->build_id);
	free(bin);
}

static const uint8_t *find_bytes(const struct binary *bin, uint64_t address, bool code_only, size_t *available)
{
	*available = 0;
	FOR_EACH(segment, bin->segments) {
		if (span_holds(segment->span, address) && (segment->executable || !code_only)) {
			*available = segment->span.end - address;
			return bin->bytes + segment->offset + (address - segment->span.start);
		}
	}
	return NULL;
}

const uint8_t *binary_bytes(const struct binary *bin, uint64_t address, size_t *available)
{
	return find_bytes(bin, address, false, available);
}

const uint8_t *binary_code(const struct binary *bin, uint64_t address, size_t *available)
{
	return find_bytes(bin, address, true, available);
}

Elf_Data *binary_table(const struct binary *bin, uint64_t address, uint64_t size, Elf_Type type)
{
	size_t available;
	const uint8_t *bytes = binary_bytes(bin, address, &available);
	size = LESSER(size, available);
	size -= size % gelf_fsize(bin->elf, type, 1, EV_CURRENT);
	return size ? elf_getdata_rawchunk(bin->elf, bytes - bin->bytes, size, type) : NULL;
}

static bool matches(const char *text, size_t length, const char *name)
{
	if (strlen(name) == length && !strncmp(text, name, length))
		return true;
	SCOPED(free) char *stem = strpbrk(name, "*?") ? text_copy_part(text, length) : NULL;
	return stem && fnmatch(name, stem, FNM_PATHNAME) == 0;
}

static bool is_version_suffix(const char *rest)
{
	if (text_starts(rest, ".so"))
		rest += strlen(".so");
	return !*rest || (*rest == '.' && !rest[strspn(rest, ".0123456789")]);
}

static bool is_name_or_stem(const char *full, const char *name)
{
	for (const char *rest = full; rest; rest = *rest ? strchrnul(rest + 1, '.') : NULL)
		if (is_version_suffix(rest) && matches(full, (size_t)(rest - full), name))
			return true;
	return false;
}

bool path_is_called(const char *path, const char *name)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
		if (is_name_or_stem(slash + 1, name))
			return true;
	return is_name_or_stem(path, name);
}

bool binary_is_called(const struct binary *bin, const char *name)
{
	SCOPED(free) char *real = strchr(name, '/') ? realpath(name, NULL) : NULL;
	if (real)
		return text_equal(real, bin->path);
	return path_is_called(bin->path, name) || is_name_or_stem(bin->soname, name);
}

uint64_t binary_dynamic_value(const struct binary *bin, int64_t tag)
{
	GElf_Dyn entry;
	for (int i = 0; gelf_getdyn(bin->dynamic, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

const char *binary_dynamic_string(const struct binary *bin, uint64_t offset)
{
	const Elf_Data *strings = bin->dynamic_strings;
	if (!strings || offset >= strings->d_size)
		return NULL;
	const char *text = (const char *)strings->d_buf + offset;
	return memchr(text, 0, strings->d_size - offset) ? text : NULL;
}

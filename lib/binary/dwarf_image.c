#include "binary/dwarf_image.h"

#include "base/containers.h"
#include "binary/sections.h"
#include "binary/span.h"

#include <zstd.h>

enum {
	COMPRESSED_WITH_ZSTD = 2, // ELFCOMPRESS_ZSTD, which glibc has from 2.37.
	BEST_ZSTD_RATIO = 32768,  // A block of 4 bytes stands for at most 128 KB.
	MOST_SECTIONS = 24,
	LONGEST_SECTION_NAME = 32,
};

// All of an ELF file but the contents of its sections. The first header is the null one, and the second is of `names`.
struct view {
	Elf64_Ehdr file;
	Elf64_Shdr sections[2 + MOST_SECTIONS];
	char names[2 + MOST_SECTIONS][LONGEST_SECTION_NAME];
};

struct image_section {
	char name[LONGEST_SECTION_NAME];
	struct span span; // Offsets in the image.
};

// The views come first, and share the contents that follow.
struct dwarf_image {
	uint8_t *bytes;
	size_t size, most_views;
	Elf64_Ehdr header;
	struct image_section *sections; // array
	Dwarf **opened;			// array
};

struct source {
	Elf_Scn *section;
	char name[LONGEST_SECTION_NAME];
	struct cursor bytes;
	uint64_t size; // Unpacked.
	bool is_zstd;
};

const char *dwarf_reason(void)
{
	const char *reason = dwarf_errmsg(0);
	dwarf_errno(); // Clears it, so that it is not taken for the reason of a later failure.
	return reason ? reason : "invalid DWARF";
}

static struct cursor bytes_of(const Elf_Data *data)
{
	const uint8_t *start = data ? data->d_buf : NULL;
	return (struct cursor){ .at = start, .end = start ? start + data->d_size : NULL };
}

static struct error *cannot_unpack(const struct source *source, const char *reason)
{
	return error_new("%s cannot be unpacked: %s", source->name, reason);
}

// libelf unpacks zlib in place.
static struct error *read_source(struct source *source, const GElf_Shdr *header, bool has_gnu_name)
{
	GElf_Chdr packing = { 0 };
	if ((header->sh_flags & SHF_COMPRESSED) && !gelf_getchdr(source->section, &packing))
		return cannot_unpack(source, elf_errmsg(-1));
	source->is_zstd = packing.ch_type == COMPRESSED_WITH_ZSTD;
	if ((header->sh_flags & SHF_COMPRESSED) && !source->is_zstd && elf_compress(source->section, 0, 0) < 0)
		return cannot_unpack(source, elf_errmsg(-1));
	Elf_Data *data = elf_getdata(source->section, NULL);
	if (has_gnu_name && data && data->d_size > 4 && data->d_buf && !memcmp(data->d_buf, "ZLIB", 4))
		data = elf_compress_gnu(source->section, 0, 0) < 0 ? NULL : elf_getdata(source->section, NULL);
	if (!data)
		return error_new("%s cannot be read: %s", source->name, elf_errmsg(-1));
	source->bytes = bytes_of(data);
	source->size = source->is_zstd ? packing.ch_size : cursor_left(source->bytes);
	if (source->is_zstd)
		source->bytes = cursor_from(source->bytes, sizeof packing);
	if (source->size / BEST_ZSTD_RATIO > cursor_left(source->bytes))
		return cannot_unpack(source, "its header gives a size that zstd cannot reach");
	return NULL;
}

static bool is_wanted(const char *name, const char *suffix)
{
	return (text_starts(name, ".debug_") || text_starts(name, ".zdebug_") ||
		text_equal(name, ".gnu_debugaltlink")) &&
	       (text_ends(name, suffix) || text_ends(name, "_cu_index")) && strlen(name) < LONGEST_SECTION_NAME;
}

static struct error *read_sources(Elf *elf, const char *suffix, struct source **out)
{
	size_t names;
	GElf_Shdr header;
	if (elf_getshdrstrndx(elf, &names) != 0)
		return error_new("%s", elf_errmsg(-1));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
		bool has_gnu_name = name && text_starts(name, ".zdebug_");
		if (!name || !is_wanted(name, suffix) || header.sh_type == SHT_NOBITS || !header.sh_size)
			continue;
		struct source source = { .section = section, .name = "." };
		memcpy(source.name + 1, name + 1 + has_gnu_name, strlen(name) - has_gnu_name);
		TRY(read_source(&source, &header, has_gnu_name));
		arrput(*out, source);
	}
	return NULL;
}

static struct error *append(struct dwarf_image *image, const struct source *source)
{
	uint8_t *to = image->bytes + image->size;
	image->size += source->size;
	if (!source->is_zstd) {
		if (source->size)
			memcpy(to, source->bytes.at, source->size);
		return NULL;
	}
	size_t size = ZSTD_decompress(to, source->size, source->bytes.at, cursor_left(source->bytes));
	if (size == source->size)
		return NULL;
	return error_new("%s cannot be unpacked with zstd: %s", source->name,
			 ZSTD_isError(size) ? ZSTD_getErrorName(size) : "it is shorter than its header says");
}

static const struct image_section *section_named(const struct dwarf_image *image, const char *name)
{
	FOR_EACH(section, image->sections)
		if (text_equal(section->name, name))
			return section;
	return NULL;
}

// gcc gives each type unit of a .dwo file a section of its own. Those of one name are joined, as a linker would.
static struct error *fill(struct dwarf_image *image, const struct source *sources)
{
	size_t room = image->size;
	FOR_EACH(source, sources)
		room = source->size < PTRDIFF_MAX - room ? room + source->size : PTRDIFF_MAX;
	// The sizes are the file's word, so a failure here is no reason to end the run.
	if (room == PTRDIFF_MAX || !(image->bytes = calloc(room, 1)))
		return error_new("there is no memory for the %zu bytes that it unpacks to", room);
	FOR_EACH(first, sources) {
		if (section_named(image, first->name))
			continue;
		if (arrlen(image->sections) == MOST_SECTIONS)
			return error_new("it has more than %d debug sections", MOST_SECTIONS);
		struct image_section section = { .span.start = image->size };
		memcpy(section.name, first->name, sizeof section.name);
		FOR_EACH(source, sources)
			if (text_equal(source->name, first->name))
				TRY(append(image, source));
		section.span.end = image->size;
		arrput(image->sections, section);
	}
	return NULL;
}

DEFINE_SCOPED(dwarf_image_destroy, struct dwarf_image *)

static struct error *create(Elf *elf, const struct source *sources, size_t most_views, struct dwarf_image **out)
{
	SCOPED(dwarf_image_destroy) struct dwarf_image *image = NEW(struct dwarf_image);
	if (!gelf_getehdr(elf, &image->header) || image->header.e_ident[EI_CLASS] != ELFCLASS64)
		return error_new("it is not a 64-bit ELF file");
	image->most_views = most_views;
	image->size = most_views * sizeof(struct view);
	TRY(fill(image, sources));
	*out = TAKE(image);
	return NULL;
}

struct error *dwarf_image_create(Elf *elf, const char *suffix, size_t most_views, struct dwarf_image **out)
{
	SCOPED(array_free) struct source *sources = NULL;
	TRY(read_sources(elf, suffix, &sources));
	return create(elf, sources, most_views, out);
}

void dwarf_image_destroy(struct dwarf_image *image)
{
	if (!image)
		return;
	FOR_EACH(dwarf, image->opened) {
		Elf *elf = dwarf_getelf(*dwarf);
		dwarf_end(*dwarf);
		elf_end(elf);
	}
	arrfree(image->opened);
	arrfree(image->sections);
	free(image->bytes);
	free(image);
}

struct cursor dwarf_image_section(const struct dwarf_image *image, const char *name)
{
	const struct image_section *section = section_named(image, name);
	return section ? (struct cursor){ .at = image->bytes + section->span.start,
					  .end = image->bytes + section->span.end }
		       : (struct cursor){ 0 };
}

static void add_header(struct view *view, const char *name, uint32_t type, struct cursor bytes)
{
	size_t index = view->file.e_shnum++;
	memcpy(view->names[index], name, strlen(name));
	view->sections[index] = (Elf64_Shdr){ .sh_name = (uint32_t)(index * LONGEST_SECTION_NAME),
					      .sh_type = type,
					      .sh_offset = (size_t)(bytes.at - (const uint8_t *)view),
					      .sh_size = cursor_left(bytes),
					      .sh_addralign = 1 };
}

static struct error *begin(Elf *elf, Dwarf **out)
{
	*out = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (!*out)
		return error_new("%s", dwarf_reason());
	dwarf_new_oom_handler(*out, out_of_memory);
	return NULL;
}

struct error *dwarf_image_open(struct dwarf_image *image, const struct section_part *parts, Dwarf **out)
{
	if (arrlenu(image->opened) == image->most_views || arrlen(parts) > MOST_SECTIONS)
		return error_new("it has too many parts");
	struct view *view = (struct view *)image->bytes + arrlen(image->opened);
	*view = (struct view){ .file = image->header };
	view->file.e_phoff = view->file.e_phnum = 0;
	view->file.e_shoff = offsetof(struct view, sections);
	view->file.e_shnum = view->file.e_shstrndx = 1;
	add_header(view, ".shstrtab", SHT_STRTAB,
		   (struct cursor){ .at = (uint8_t *)view->names, .end = (uint8_t *)(view + 1) });
	FOR_EACH(part, parts)
		if (cursor_left(part->bytes))
			add_header(view, part->name, SHT_PROGBITS, part->bytes);
	FOR_EACH(section, image->sections)
		if (!parts)
			add_header(view, section->name, SHT_PROGBITS, dwarf_image_section(image, section->name));
	Elf *elf = elf_memory((char *)view, (size_t)(image->bytes + image->size - (uint8_t *)view));
	struct error *err = elf ? begin(elf, out) : error_new("%s", elf_errmsg(-1));
	if (err)
		elf_end(elf);
	else
		arrput(image->opened, *out);
	return err;
}

struct error *dwarf_file_open(Elf *elf, struct dwarf_file *out)
{
	SCOPED(array_free) struct source *sources = NULL;
	bool has_zstd = false;
	*out = (struct dwarf_file){ 0 };
	struct error *err = read_sources(elf, "", &sources);
	FOR_EACH(source, sources)
		has_zstd |= source->is_zstd;
	if (err || !has_zstd) {
		// What can be read still is, and the first reason is the one to give.
		struct error *later = begin(elf, &out->dwarf);
		if (!err)
			return later;
		error_free(later);
		return err;
	}
	TRY(create(elf, sources, 1, &out->image));
	return dwarf_image_open(out->image, NULL, &out->dwarf);
}

void dwarf_file_close(struct dwarf_file *file)
{
	if (file->image)
		dwarf_image_destroy(file->image);
	else
		dwarf_end(file->dwarf);
	*file = (struct dwarf_file){ 0 };
}

struct cursor dwarf_section(Dwarf *dwarf, const char *name)
{
	SCOPED(free) char *gnu_name = text_format(".z%s", name + 1);
	Elf_Scn *section = elf_section_named(dwarf_getelf(dwarf), name, NULL);
	return bytes_of(elf_getdata(section ? section : elf_section_named(dwarf_getelf(dwarf), gnu_name, NULL), NULL));
}

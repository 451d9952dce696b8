#include "binary/split_files.h"

#include "base/file.h"
#include "binary/debug_files.h"
#include "binary/dwarf_image.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>

// The tables of .debug_cu_index, as section 7.3.5 of DWARF 5 has them. GNU's version 2 is for DWARF 4.
struct package_index {
	uint64_t version, columns, slots;
	struct cursor ids, rows, kinds, offsets, sizes;
};

struct split_files {
	struct binary *bin;
	struct dwarf_image *package, **images; // The second is an array.
	char *package_path;		       // NULL if there is none.
	struct error *package_problem;
	struct package_index index;
};

static struct error *load(const char *path, size_t most_views, struct dwarf_image **out)
{
	SCOPED(descriptor_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return error_from_errno(errno, "%s", path);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	struct error *err = elf_kind(elf) == ELF_K_ELF ? dwarf_image_create(elf, ".dwo", most_views, out)
						       : error_new("it is not an ELF file");
	elf_end(elf);
	return err ? error_context(err, "%s", path) : NULL;
}

static bool is_absent(const struct error *err)
{
	return err && (err->errnum == ENOENT || err->errnum == ENOTDIR);
}

static struct cursor take_table(struct cursor *cursor, uint64_t rows, uint64_t row_size)
{
	uint64_t size = row_size && rows > UINT64_MAX / row_size ? UINT64_MAX : rows * row_size;
	struct cursor table = cursor_part(*cursor, 0, size);
	*cursor = cursor_from(*cursor, size);
	return table;
}

static bool read_index(struct cursor cursor, struct package_index *out)
{
	out->version = cursor_fixed(&cursor, 4);
	out->columns = cursor_fixed(&cursor, 4);
	uint64_t units = cursor_fixed(&cursor, 4);
	out->slots = cursor_fixed(&cursor, 4);
	out->ids = take_table(&cursor, out->slots, 8);
	out->rows = take_table(&cursor, out->slots, 4);
	out->kinds = take_table(&cursor, out->columns, 4);
	out->offsets = take_table(&cursor, units, out->columns * 4);
	out->sizes = take_table(&cursor, units, out->columns * 4);
	return !cursor.failed && (out->version == 2 || out->version == 5);
}

static void try_package(struct split_files *files, const char *root, const char *beside, size_t units)
{
	if (files->package_path || !beside)
		return;
	SCOPED(free) char *path = text_format("%s%s.dwp", root, beside);
	SCOPED(error_free) struct error *err = load(path, units, &files->package);
	if (is_absent(err))
		return;
	if (!err && !read_index(dwarf_image_section(files->package, ".debug_cu_index"), &files->index))
		err = error_new("%s has no valid index of units", path);
	files->package_path = TAKE(path);
	files->package_problem = TAKE(err);
}

struct split_files *split_files_create(struct binary *bin, size_t units)
{
	struct split_files *files = NEW(struct split_files);
	SCOPED(free) char *real = *bin->root ? NULL : realpath(bin->path, NULL);
	files->bin = bin;
	try_package(files, bin->root, bin->path, units);
	try_package(files, "", real, units);
	try_package(files, "", binary_dwarf_path(bin), units);
	return files;
}

void split_files_destroy(struct split_files *files)
{
	if (!files)
		return;
	FOR_EACH(image, files->images)
		dwarf_image_destroy(*image);
	arrfree(files->images);
	dwarf_image_destroy(files->package);
	error_free(files->package_problem);
	free(files->package_path);
	free(files);
}

static uint64_t element(struct cursor table, uint64_t index, size_t size)
{
	table = cursor_from(table, index * size);
	return cursor_fixed(&table, size);
}

// Counted from 1. It is 0 if the package does not have the unit.
static uint64_t row_of(const struct package_index *index, uint64_t id)
{
	uint64_t mask = index->slots - 1, slot = id & mask, step = (id >> 32 & mask) | 1;
	for (uint64_t tries = 0; tries < index->slots; tries++, slot = (slot + step) & mask) {
		uint64_t row = element(index->rows, slot, 4);
		if (!row || element(index->ids, slot, 8) == id)
			return row;
	}
	return 0;
}

static const char *section_of_column(const struct package_index *index, uint64_t column)
{
	switch (element(index->kinds, column, 4)) {
	case DW_SECT_INFO:
		return ".debug_info.dwo";
	case DW_SECT_ABBREV:
		return ".debug_abbrev.dwo";
	case DW_SECT_STR_OFFSETS:
		return ".debug_str_offsets.dwo";
	case DW_SECT_LOCLISTS:
		return index->version == 5 ? ".debug_loclists.dwo" : ".debug_loc.dwo";
	case DW_SECT_RNGLISTS:
		return index->version == 5 ? ".debug_rnglists.dwo" : NULL;
	default:
		return NULL;
	}
}

static struct error *find_unit(Dwarf *dwarf, uint64_t id, Dwarf_Die *out)
{
	int status;
	uint8_t type;
	uint64_t found;
	for (Dwarf_CU *unit = NULL; !(status = dwarf_get_units(dwarf, unit, &unit, NULL, NULL, NULL, NULL));)
		if (dwarf_cu_info(unit, NULL, &type, out, NULL, &found, NULL, NULL) == 0 &&
		    (type == DW_UT_split_compile || type == DW_UT_skeleton) && found == id)
			return NULL;
	return error_new("%s", status < 0 ? dwarf_reason() : "it is from another build");
}

static struct error *find_in_package(struct split_files *files, uint64_t id, Dwarf_Die *out)
{
	const struct package_index *index = &files->index;
	SCOPED(array_free) struct section_part *parts = NULL;
	uint64_t row = row_of(index, id);
	Dwarf *dwarf;
	if (!row)
		return error_new("it lacks the unit, and may be from another build");
	arrput(parts,
	       ((struct section_part){ ".debug_str.dwo", dwarf_image_section(files->package, ".debug_str.dwo") }));
	for (uint64_t column = 0, cell = (row - 1) * index->columns; column < index->columns; column++, cell++) {
		struct section_part part = { .name = section_of_column(index, column) };
		if (!part.name)
			continue;
		part.bytes = cursor_part(dwarf_image_section(files->package, part.name),
					 element(index->offsets, cell, 4), element(index->sizes, cell, 4));
		if (part.bytes.failed)
			return error_new("its index points outside %s", part.name);
		arrput(parts, part);
	}
	TRY(dwarf_image_open(files->package, parts, &dwarf));
	return find_unit(dwarf, id, out);
}

static struct error *find_in_file(struct split_files *files, const char *path, uint64_t id, Dwarf_Die *out)
{
	struct dwarf_image *image = NULL;
	Dwarf *dwarf;
	TRY(load(path, 1, &image));
	struct error *err = dwarf_image_open(image, NULL, &dwarf);
	if (!err && !(err = find_unit(dwarf, id, out))) {
		arrput(files->images, image);
		return NULL;
	}
	dwarf_image_destroy(image);
	return error_context(err, "%s", path);
}

// Where the compiler wrote it, and then where it is if it was moved along with the program. The caller frees them.
static char **places_of(struct binary *bin, Dwarf_Die *skeleton)
{
	Dwarf_Attribute attribute;
	const char *name = split_file_name(skeleton), *holder = binary_dwarf_path(bin);
	const char *built_in = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
	int folder = (int)(path_base(holder) - holder);
	char **places = NULL;
	if (*name == '/')
		arrput(places, text_format("%s%s", bin->root, name));
	else if (built_in && *built_in == '/')
		arrput(places, text_format("%s%s/%s", bin->root, built_in, name));
	else if (built_in)
		arrput(places, text_format("%.*s%s/%s", folder, holder, built_in, name));
	arrput(places, text_format("%.*s%s", folder, holder, name));
	arrput(places, text_format("%.*s%s", folder, holder, path_base(name)));
	if (*name != '/' && (!built_in || *built_in != '/')) // As after -fdebug-prefix-map=$PWD=.
		arrput(places, text_format("%s/%s", built_in ? built_in : ".", name));
	// BOLT writes a.dwo.dwo for a.dwo, with the same id, and does not change the name in gcc's skeletons.
	for (size_t i = text_ends(name, ".dwo.dwo") || !binary_was_bolted(bin) ? 0 : arrlenu(places); i--;) {
		char *rewritten = text_format("%s.dwo", places[i]);
		INSERT(places, i, rewritten);
	}
	return places;
}

const char *split_file_name(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	bool is_skeleton =
		dwarf_attr(unit, DW_AT_dwo_name, &attribute) || dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute);
	const char *name = is_skeleton ? dwarf_formstring(&attribute) : NULL;
	return is_skeleton && !name ? "(unreadable name)" : name;
}

struct error *split_files_find(struct split_files *files, Dwarf_Die *skeleton, Dwarf_Die *out)
{
	uint64_t id;
	if (dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0)
		return error_new("%s", dwarf_reason());
	SCOPED(error_free) struct error *first = NULL;
	if (files->package_problem)
		first = error_new("%s", files->package_problem->message);
	else if (files->package && (first = find_in_package(files, id, out)))
		error_context(first, "%s", files->package_path);
	else if (files->package)
		return NULL;
	SCOPED(strings_free) char **places = places_of(files->bin, skeleton);
	FOR_EACH(place, places) {
		SCOPED(error_free) struct error *err = find_in_file(files, *place, id, out);
		if (!err)
			return NULL;
		if (!first && !is_absent(err))
			first = TAKE(err);
	}
	return first ? TAKE(first) : error_new("neither %s nor %s.dwp is there", *places, path_base(files->bin->path));
}

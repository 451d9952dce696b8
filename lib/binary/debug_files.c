#include "binary/debug_files.h"

#include "base/file.h"
#include "base/library.h"
#include "base/text.h"
#include "binary/dwarf_image.h"
#include "binary/sections.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <lzma.h>
#include <zlib.h>

enum { MINI_DEBUG_MAX_SIZE = 1 << 30 };

struct side_file {
	int fd;
	Elf *elf;
	char *path; // NULL if it came from debuginfod.
};

struct debug_files {
	struct side_file separate, shared; // The second is what dwz moved out.
	struct dwarf_file dwarf, shared_dwarf;
	char *dwarf_path;
	struct error *dwarf_problem;
	Elf *mini;
	uint8_t *mini_bytes;
	bool searched, mini_opened;
};

// What tells the right file from a stale one: the build id, or without one the checksum of the debug link.
struct identity {
	const char *build_id;
	uint32_t checksum;
	bool is_checked_later;
};

static void side_file_close(struct side_file *file)
{
	if (file->elf) {
		elf_end(file->elf);
		descriptor_close(file->fd);
	}
	file->elf = NULL;
	free(TAKE(file->path));
}

static bool has_identity(Elf *elf, struct identity identity)
{
	size_t size;
	SCOPED(free) char *id = elf_build_id(elf);
	if (identity.is_checked_later)
		return elf_kind(elf) == ELF_K_ELF;
	if (identity.build_id)
		return id && text_equal(id, identity.build_id);
	const char *bytes = elf_rawfile(elf, &size);
	return bytes && crc32_z(0, (const Bytef *)bytes, size) == identity.checksum;
}

static bool adopt(struct side_file *file, int fd, struct identity identity)
{
	*file = (struct side_file){ .fd = fd, .elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL) };
	if (!file->elf)
		descriptor_close(fd);
	else if (!has_identity(file->elf, identity))
		side_file_close(file);
	return file->elf;
}

static PRINTF_LIKE(3, 4) bool try_path(struct side_file *file, struct identity identity, const char *format, ...)
{
	SCOPED(free) char *path = TEXT_FROM_ARGUMENTS(format);
	if (!adopt(file, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), identity))
		return false;
	file->path = TAKE(path);
	return true;
}

static bool try_build_id_folders(struct side_file *file, const char *root, const char *id)
{
	const char *extra = getenv("PERFORATE_DEBUG_PATH");
	SCOPED(free) char *folders = text_format("%s:%s/usr/lib/debug:/usr/lib/debug", extra ? extra : "", root);
	char *rest = folders;
	for (const char *folder; (folder = strsep(&rest, ":"));)
		if (*folder && try_path(file, (struct identity){ .build_id = id }, "%s/.build-id/%.2s/%s.debug", folder,
					id, id + 2))
			return true;
	return false;
}

const char *binary_debug_advice(void)
{
	return IS_STATIC_BUILD ? "install its debug symbols (a static perforate cannot use debuginfod)"
			       : "install its debug symbols, or set DEBUGINFOD_URLS";
}

static bool try_debuginfod(struct side_file *file, const char *id)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	void *library = !IS_STATIC_BUILD && servers && *servers ? dlopen("libdebuginfod.so.1", RTLD_LAZY) : NULL;
	if (!library)
		return false;
	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	int (*find)(void *, const char *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
	void (*end)(void *) = dlsym(library, "debuginfod_end");
	void *client = begin && find && end ? begin() : NULL;
	if (!client)
		return false;
	int fd = find(client, id, 0, NULL);
	end(client);
	return adopt(file, fd, (struct identity){ .build_id = id });
}

static bool try_debug_link(struct side_file *file, const struct binary *bin)
{
	struct identity identity = { .build_id = bin->build_id };
	const char *link = dwelf_elf_gnu_debuglink(bin->elf, &identity.checksum);
	if (!link)
		return false;
	SCOPED(free) char *folder = text_copy_part(bin->path, (size_t)(path_base(bin->path) - bin->path));
	// The link may have the file's own name, and then the first place holds the stripped file itself.
	return (!text_equal(link, path_base(bin->path)) &&
		try_path(file, identity, "%s%s%s", bin->root, folder, link)) ||
	       try_path(file, identity, "%s%s.debug/%s", bin->root, folder, link) ||
	       try_path(file, identity, "%s/usr/lib/debug%s%s", bin->root, folder, link);
}

static void release_debug_files(struct binary *bin)
{
	struct debug_files *debug = TAKE(bin->debug);
	dwarf_file_close(&debug->dwarf);
	dwarf_file_close(&debug->shared_dwarf);
	error_free(debug->dwarf_problem);
	free(debug->dwarf_path);
	side_file_close(&debug->separate);
	side_file_close(&debug->shared);
	elf_end(debug->mini);
	free(debug->mini_bytes);
	free(debug);
}

static struct debug_files *debug_files(struct binary *bin)
{
	if (!bin->debug) {
		bin->debug = NEW(struct debug_files);
		arrput(bin->releases, release_debug_files);
	}
	return bin->debug;
}

Elf *binary_debug_elf(struct binary *bin)
{
	struct debug_files *debug = debug_files(bin);
	if (bin->wants_debug_symbols && !debug->searched) {
		debug->searched = true;
		if (bin->build_id && try_build_id_folders(&debug->separate, bin->root, bin->build_id))
			return debug->separate.elf;
		if (!try_debug_link(&debug->separate, bin) && bin->build_id)
			try_debuginfod(&debug->separate, bin->build_id);
	}
	return debug->separate.elf;
}

// DWARF 5's form of .gnu_debugaltlink. The shared file has one too, with the same checksum.
static char *read_supplement(Dwarf *dwarf, const char **name)
{
	enum { NAME_OFFSET = 3 }; // After the version, and a flag that tells the two files apart.
	struct cursor cursor = cursor_from(dwarf_section(dwarf, ".debug_sup"), NAME_OFFSET);
	*name = (const char *)cursor.at;
	while (cursor_fixed(&cursor, 1))
		continue;
	uint64_t size = cursor_leb128(&cursor, false);
	cursor = cursor_part(cursor, 0, size);
	return cursor.failed ? NULL : size ? bytes_as_hex(cursor.at, size) : text_copy("");
}

// A relative name starts from the file that has it, and .build-id/ may hold only a link to that.
static bool try_shared_name(const struct binary *bin, struct debug_files *debug, const char *name,
			    struct identity identity)
{
	if (*name == '/')
		return try_path(&debug->shared, identity, "%s%s", bin->root, name) ||
		       try_path(&debug->shared, identity, "%s", name);
	SCOPED(free) char *real = realpath(debug->dwarf_path, NULL);
	const char *holders[] = { debug->dwarf_path, real };
	for (size_t i = 0; i < COUNT_OF(holders); i++)
		if (holders[i] && try_path(&debug->shared, identity, "%.*s%s",
					   (int)(path_base(holders[i]) - holders[i]), holders[i], name))
			return true;
	return false;
}

// libdw's own search takes any file of the right name, and does not know .debug_sup.
static struct error *attach_shared_dwarf(const struct binary *bin, struct debug_files *debug)
{
	const char *name, *unused;
	const void *raw_id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(debug->dwarf.dwarf, &name, &raw_id);
	SCOPED(free) char *id = size > 0 ? bytes_as_hex(raw_id, (size_t)size) : NULL;
	SCOPED(free) char *checksum = id ? NULL : read_supplement(debug->dwarf.dwarf, &name);
	if (!id && !(checksum && *name))
		return NULL;
	if (!try_shared_name(bin, debug, name, (struct identity){ .build_id = id, .is_checked_later = !id }) &&
	    !(id && (try_build_id_folders(&debug->shared, bin->root, id) || try_debuginfod(&debug->shared, id))))
		return error_new("%s, which holds a part of it, is missing or from another build", name);
	struct error *err = dwarf_file_open(debug->shared.elf, &debug->shared_dwarf);
	if (err)
		return error_context(err, "%s", name);
	SCOPED(free) char *found = checksum ? read_supplement(debug->shared_dwarf.dwarf, &unused) : NULL;
	if (checksum && !(found && text_equal(found, checksum)))
		return error_new("%s, which holds a part of it, is from another build", name);
	dwarf_setalt(debug->dwarf.dwarf, debug->shared_dwarf.dwarf);
	return NULL;
}

static bool has_dwarf(Elf *elf)
{
	return elf_section_named(elf, ".debug_info", NULL) || elf_section_named(elf, ".zdebug_info", NULL);
}

static struct error *open_dwarf(struct binary *bin, struct debug_files *debug)
{
	Elf *separate = has_dwarf(bin->elf) || !bin->wants_debug_files ? NULL : binary_debug_elf(bin);
	Elf *elf = separate ? separate : bin->elf;
	debug->dwarf_path = separate && debug->separate.path ? text_copy(debug->separate.path)
							     : text_format("%s%s", bin->root, bin->path);
	SCOPED(error_free) struct error *err = dwarf_file_open(elf, &debug->dwarf);
	if (separate && !elf_nextscn(separate, NULL))
		return error_new("%s is truncated", debug->separate.path ? debug->separate.path : "debuginfod's file");
	if (!has_dwarf(elf)) // It may still have .debug_frame.
		return NULL;
	if (err)
		return separate ? error_context(TAKE(err), "%s", debug->dwarf_path) : TAKE(err);
	return attach_shared_dwarf(bin, debug);
}

Dwarf *binary_dwarf(struct binary *bin)
{
	struct debug_files *debug = debug_files(bin);
	if (!debug->dwarf_path)
		debug->dwarf_problem = open_dwarf(bin, debug);
	return debug->dwarf.dwarf;
}

const char *binary_dwarf_path(struct binary *bin)
{
	binary_dwarf(bin);
	return bin->debug->dwarf_path;
}

const char *binary_dwarf_problem(struct binary *bin)
{
	binary_dwarf(bin);
	return bin->debug->dwarf_problem ? bin->debug->dwarf_problem->message : NULL;
}

bool binary_was_bolted(const struct binary *bin)
{
	return elf_section_named(bin->elf, ".note.bolt_info", NULL);
}

bool binary_has_stabs(const struct binary *bin)
{
	return elf_section_named(bin->elf, ".stab", NULL);
}

Elf *binary_mini_debug_elf(struct binary *bin)
{
	struct debug_files *debug = debug_files(bin);
	if (debug->mini_opened)
		return debug->mini;
	debug->mini_opened = true;
	Elf_Data *packed = elf_getdata(elf_section_named(bin->elf, ".gnu_debugdata", NULL), NULL);
	if (!packed || !packed->d_size)
		return NULL;
	lzma_ret result = LZMA_BUF_ERROR;
	for (size_t room = packed->d_size * 8; result == LZMA_BUF_ERROR && room < MINI_DEBUG_MAX_SIZE; room *= 4) {
		uint64_t memory_limit = MINI_DEBUG_MAX_SIZE;
		size_t consumed = 0, size = 0;
		debug->mini_bytes = reallocate(debug->mini_bytes, room);
		result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &consumed, packed->d_size,
						   debug->mini_bytes, &size, room);
		if (result == LZMA_OK)
			debug->mini = elf_memory((char *)debug->mini_bytes, size);
	}
	return debug->mini;
}

#include "binary/debug_files.h"

#include "base/file.h"
#include "base/library.h"
#include "base/text.h"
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
};

struct debug_files {
	struct side_file separate, shared; // The second is what dwz moved out.
	Dwarf *dwarf, *shared_dwarf;
	Elf *mini;
	uint8_t *mini_bytes;
	bool searched, dwarf_opened, mini_opened;
};

// What tells the right file from a stale one: the build id, or without one the checksum of the debug link.
struct identity {
	const char *build_id;
	uint32_t checksum;
};

static void side_file_close(struct side_file *file)
{
	if (file->elf) {
		elf_end(file->elf);
		descriptor_close(file->fd);
	}
	file->elf = NULL;
}

static bool has_identity(Elf *elf, struct identity identity)
{
	size_t size;
	SCOPED(free) char *id = elf_build_id(elf);
	if (identity.build_id)
		return id && text_equal(id, identity.build_id);
	const char *bytes = elf_rawfile(elf, &size);
	return bytes && crc32_z(0, (const Bytef *)bytes, size) == identity.checksum;
}

static bool adopt(struct side_file *file, int fd, struct identity identity)
{
	*file = (struct side_file){ fd, fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL) };
	if (!file->elf)
		descriptor_close(fd);
	else if (!has_identity(file->elf, identity))
		side_file_close(file);
	return file->elf;
}

static PRINTF_LIKE(3, 4) bool try_path(struct side_file *file, struct identity identity, const char *format, ...)
{
	SCOPED(free) char *path = TEXT_FROM_ARGUMENTS(format);
	return adopt(file, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), identity);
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
	dwarf_end(debug->dwarf);
	dwarf_end(debug->shared_dwarf);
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

static void attach_shared_dwarf(const struct binary *bin, struct debug_files *debug)
{
	const char *name;
	const void *raw_id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(debug->dwarf, &name, &raw_id);
	if (size <= 0 || dwarf_getalt(debug->dwarf))
		return;
	SCOPED(free) char *id = bytes_as_hex(raw_id, (size_t)size);
	if (try_path(&debug->shared, (struct identity){ .build_id = id }, "%s%s", bin->root, name) ||
	    try_build_id_folders(&debug->shared, bin->root, id) || try_debuginfod(&debug->shared, id))
		debug->shared_dwarf = dwarf_begin_elf(debug->shared.elf, DWARF_C_READ, NULL);
	if (debug->shared_dwarf)
		dwarf_setalt(debug->dwarf, debug->shared_dwarf);
}

Dwarf *binary_dwarf(struct binary *bin)
{
	struct debug_files *debug = debug_files(bin);
	if (debug->dwarf_opened)
		return debug->dwarf;
	debug->dwarf_opened = true;
	bool own =
		elf_section_named(bin->elf, ".debug_info", NULL) || elf_section_named(bin->elf, ".zdebug_info", NULL);
	Elf *elf = own || !bin->wants_debug_files ? bin->elf : binary_debug_elf(bin);
	debug->dwarf = dwarf_begin_elf(elf ? elf : bin->elf, DWARF_C_READ, NULL); // Perhaps just .debug_frame.
	if (debug->dwarf)
		attach_shared_dwarf(bin, debug);
	return debug->dwarf;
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

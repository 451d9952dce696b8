#include "trace/module_cache.h"

#include "base/descriptor.h"
#include "base/text.h"
#include "trace/memory_image.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DESCRIPTORS_FOR_A_FILE = 5 }; // It stays open, as may its debug files, and /proc must still be readable.

static const char deleted[] = " (deleted)";

// A file that is rewritten in place during the run is another file. One that was read from memory has inode 0.
struct file_key {
	uint64_t device, inode, size, modified;
};

struct module_cache {
	struct {
		struct file_key key;
		struct binary *value; // NULL if it is no binary that can be measured.
	} * files;		      // map
	struct binary *vdso;
	char **problems; // array
};

struct module_cache *module_cache_create(void)
{
	return NEW(struct module_cache);
}

void module_cache_destroy(struct module_cache *cache)
{
	for (ptrdiff_t i = 0; i < hmlen(cache->files); i++)
		binary_close(cache->files[i].value);
	hmfree(cache->files);
	binary_close(cache->vdso);
	strings_free(cache->problems);
	free(cache);
}

char **module_cache_problems(const struct module_cache *cache)
{
	return cache->problems;
}

// Only inodes are compared: on overlayfs and btrfs, the device in the maps is not the one that stat gives.
static PRINTF_LIKE(3, 4) char *path_if_same(uint64_t inode, struct stat *status, const char *format, ...)
{
	SCOPED(free) char *path = TEXT_FROM_ARGUMENTS(format);
	return stat(path, status) == 0 && S_ISREG(status->st_mode) && (!inode || status->st_ino == inode) ? TAKE(path)
													  : NULL;
}

static char *find_among_descriptors(pid_t tid, uint64_t inode, struct stat *status)
{
	SCOPED(free) char *folder_path = text_format("/proc/%d/fd", tid);
	DIR *folder = opendir(folder_path);
	char *path = NULL;
	for (const struct dirent *entry; folder && !path && (entry = readdir(folder));)
		path = path_if_same(inode, status, "%s/%s", folder_path, entry->d_name);
	if (folder)
		closedir(folder);
	return path;
}

// The file may be in another mount namespace, deleted, or only in memory.
static char *find_file(pid_t tid, const struct mapping *mapping, struct stat *status)
{
	uint64_t inode = mapping->file.inode;
	char *path = path_if_same(inode, status, "/proc/%d/root%s", tid, mapping->path);
	if (!path)
		path = path_if_same(inode, status, "%s", mapping->path);
	if (!path)
		path = path_if_same(inode, status, "/proc/%d/exe", tid);
	if (!path)
		path = path_if_same(0, status, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->span.start,
				    mapping->span.end);
	if (!path)
		path = find_among_descriptors(tid, inode, status);
	return path ? path : path_if_same(0, status, "/proc/%d/root%s", tid, mapping->path);
}

static bool same_file(const char *path, const struct stat *status)
{
	struct stat other;
	return stat(path, &other) == 0 && other.st_dev == status->st_dev && other.st_ino == status->st_ino;
}

// No other file can have its inode while it is open.
static struct binary *find_still_open(const struct module_cache *cache, uint64_t inode, const char *path)
{
	for (ptrdiff_t i = hmlen(cache->files); i--;) {
		struct binary *bin = cache->files[i].value;
		if (cache->files[i].key.inode == inode && bin && text_equal(bin->path, path))
			return bin;
	}
	return NULL;
}

// Only root may open a deleted file by its mapping.
static struct binary *read_from_memory(struct module_cache *cache, struct task *task, const struct mapping *mappings,
				       const struct mapping *mapping, const char *path)
{
	const struct mapping *first = mapping;
	while (first > mappings && (first->offset || !file_ids_equal(first->file, mapping->file)))
		first--;
	uint64_t digest = file_ids_equal(first->file, mapping->file) ? memory_image_digest(task, first->span.start) : 0;
	struct file_key key = { .device = mapping->file.device, .size = mapping->file.inode, .modified = digest };
	if (!digest || hmgeti(cache->files, key) >= 0)
		return digest ? hmget(cache->files, key) : NULL;
	struct binary *bin = memory_image_read(task, first->span.start, path);
	SCOPED(free)
	char *problem = bin ? text_format("%s has been deleted or replaced, so it was read from memory, where only "
					  "exported functions have names",
					  path)
			    : text_format("cannot read %s: it has been deleted or replaced", path);
	strings_add_once(&cache->problems, problem);
	hmput(cache->files, key, bin);
	return bin;
}

struct binary *module_cache_open(struct module_cache *cache, struct task *task, const struct mapping *mappings,
				 const struct mapping *mapping, bool *is_executable)
{
	pid_t tid = task->tid;
	struct stat status;
	SCOPED(free) char *source = find_file(tid, mapping, &status);
	size_t length = strlen(mapping->path) - (text_ends(mapping->path, deleted) ? strlen(deleted) : 0);
	SCOPED(free) char *path = text_copy_part(mapping->path, length);
	if (!source) {
		struct binary *bin = find_still_open(cache, mapping->file.inode, path);
		return bin ? bin : read_from_memory(cache, task, mappings, mapping, path);
	}
	SCOPED(free) char *executable = text_format("/proc/%d/exe", tid);
	struct file_key key = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				(uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec };
	*is_executable = same_file(executable, &status);
	if (hmgeti(cache->files, key) < 0 && !descriptors_are_free(DESCRIPTORS_FOR_A_FILE)) {
		strings_add_once(&cache->problems, "some of the program's files were left unmeasured (Too many open "
						   "files); raise the limit with ulimit -n");
		return NULL;
	}
	if (hmgeti(cache->files, key) < 0) {
		struct binary *bin = NULL;
		SCOPED(free) char *root = same_file(path, &status) ? text_copy("") : text_format("/proc/%d/root", tid);
		SCOPED(error_free) struct error *err = binary_open(source, path, root, &bin);
		if (err && ((err->errnum && mapping->executable) || *is_executable))
			strings_add_once(&cache->problems, err->message);
		hmput(cache->files, key, bin);
	}
	return hmget(cache->files, key);
}

struct binary *module_cache_vdso(struct module_cache *cache, struct task *task, struct span span)
{
	if (cache->vdso)
		return cache->vdso;
	void *bytes = allocate(span.end - span.start, 1);
	task_read(task, span.start, bytes, span.end - span.start);
	error_free(binary_from_memory("[vdso]", bytes, span.end - span.start, &cache->vdso));
	return cache->vdso;
}

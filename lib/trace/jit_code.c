#include "trace/jit_code.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORTEST_WAIT = 10 * 1000 * 1000, WAIT_PER_COST = 20, MOST_BYTES = 64 << 20, TAIL_BYTES = 256 };
enum { START_TIME_FIELD = 22 };
static const double CLOCK_SLACK = 0.02; // Seconds: files are stamped by a clock that moves in ticks.

struct jit_code {
	pid_t pid;
	long inner_pid;	  // In its own namespace.
	uint64_t started; // In clock ticks since boot; 0 until it is known.
	uint64_t due_at;  // 0 until its code is noticed.
	struct perf_map map;
	const char *refusal; // Of the latest file that was there, or NULL.

	// The file as it was last read.
	struct stat status;
	off_t offset;	  // After its last whole line.
	size_t tail_hash; // Of the bytes before that.
};

struct jit_code *jit_code_create(pid_t pid)
{
	struct jit_code *jit = NEW(struct jit_code);
	jit->pid = pid;
	return jit;
}

void jit_code_destroy(struct jit_code *jit)
{
	perf_map_release(&jit->map);
	free(jit);
}

// False if the process has gone, and its id may be another's.
static bool check_start(struct jit_code *jit)
{
	SCOPED(free) char *stat = file_read_setting("/proc/%d/stat", jit->pid);
	const char *at = stat ? strrchr(stat, ')') : NULL;
	for (int field = 2; at && field < START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	uint64_t started = at ? strtoull(at, NULL, 10) : 0;
	jit->started = jit->started ? jit->started : started;
	return at && started == jit->started;
}

static double seconds_of(struct timespec time)
{
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// Nothing removes these files, and process ids come round again.
static bool is_stale(const struct jit_code *jit, const struct stat *file)
{
	struct timespec now, since_boot;
	clock_gettime(CLOCK_REALTIME, &now);
	clock_gettime(CLOCK_BOOTTIME, &since_boot);
	double age = seconds_of(since_boot) - (double)jit->started / (double)sysconf(_SC_CLK_TCK);
	return seconds_of(file->st_mtim) + CLOCK_SLACK < seconds_of(now) - age;
}

// A process may have begun its map as root, and then have given root up.
static bool is_owner(const char *uids, uid_t owner)
{
	for (char *end; uids; uids = end) {
		unsigned long uid = strtoul(uids, &end, 10);
		if (end == uids)
			break;
		if (uid == owner)
			return true;
	}
	return owner == 0;
}

static const char *refusal_of(const struct jit_code *jit, const char *uids, const struct stat *file)
{
	return !S_ISREG(file->st_mode)	       ? "it is not a regular file"
	       : !is_owner(uids, file->st_uid) ? "it belongs to another user"
	       : is_stale(jit, file)	       ? "it is older than the process"
					       : NULL;
}

// If /tmp is a link, it must lead where it does for the process. Before Linux 5.6, it must be none.
static int open_folder(pid_t tid)
{
	SCOPED(free) char *path = text_format("/proc/%d/root", tid);
	SCOPED(descriptor_close) int root = open(path, O_PATH | O_CLOEXEC);
	struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int folder = root < 0 ? -1 : openat(root, "tmp", (int)how.flags | O_NOFOLLOW);
	return folder < 0 && root >= 0 && errno == ENOTDIR ? (int)syscall(SYS_openat2, root, "tmp", &how, sizeof how)
							   : folder;
}

static size_t hash_before(int fd, off_t offset)
{
	char bytes[TAIL_BYTES] = { 0 };
	off_t size = LESSER(offset, (off_t)sizeof bytes);
	return pread(fd, bytes, (size_t)size, offset - size) == size ? stbds_hash_bytes(bytes, sizeof bytes, 0) : 0;
}

static bool is_unchanged(const struct stat *former, const struct stat *file)
{
	return former->st_ino == file->st_ino && former->st_size == file->st_size &&
	       former->st_mtim.tv_sec == file->st_mtim.tv_sec && former->st_mtim.tv_nsec == file->st_mtim.tv_nsec;
}

static void read_new_lines(struct jit_code *jit, int fd, const struct stat *file)
{
	// Most compilers append, but a JVM writes the whole file anew.
	bool has_grown = file->st_ino == jit->status.st_ino && file->st_size > jit->status.st_size &&
			 hash_before(fd, jit->offset) == jit->tail_hash;
	off_t from = has_grown ? jit->offset : 0;
	bool is_too_long = file->st_size - from > MOST_BYTES;
	if (is_too_long) {
		from = file->st_size - MOST_BYTES;
		perf_map_release(&jit->map);
		jit->map.has_dropped = true;
	}
	size_t wanted = (size_t)(file->st_size - from);
	SCOPED(free) char *text = reallocate(NULL, wanted + 1);
	ssize_t size = pread(fd, text, wanted, from);
	if (size < 0) {
		jit->refusal = "it cannot be read";
		return;
	}
	const char *cut_end = is_too_long ? memchr(text, '\n', (size_t)size) : text;
	size_t skipped = cut_end ? (size_t)(cut_end - text) : (size_t)size;
	jit->offset = from + (off_t)(skipped + perf_map_add(&jit->map, text + skipped, (size_t)size - skipped));
	jit->tail_hash = hash_before(fd, jit->offset);
	jit->status = *file;
}

static void read_map(struct jit_code *jit, pid_t tid)
{
	SCOPED(free) char *status = file_read_setting("/proc/%d/task/%d/status", jit->pid, tid);
	if (!status || !check_start(jit))
		return;
	SCOPED(free) char *ids = file_field(status, "NStgid");
	SCOPED(free) char *uids = file_field(status, "Uid");
	const char *innermost = ids ? strrchr(ids, '\t') : NULL;
	jit->inner_pid = innermost ? strtol(innermost, NULL, 10) : jit->pid;
	SCOPED(free) char *name = text_format("perf-%ld.map", jit->inner_pid);
	SCOPED(descriptor_close) int folder = open_folder(tid);
	struct stat file;
	// It is judged before it is opened, as opening a FIFO or a device has effects, and again in case it was
	// swapped.
	if (folder < 0 || fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) != 0 ||
	    (jit->refusal = refusal_of(jit, uids, &file)) || is_unchanged(&jit->status, &file))
		return;
	SCOPED(descriptor_close)
	int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	jit->refusal = fd < 0 || fstat(fd, &file) != 0 ? "it cannot be read" : refusal_of(jit, uids, &file);
	if (!jit->refusal)
		read_new_lines(jit, fd, &file);
}

void jit_code_notice(struct jit_code *jit, pid_t tid)
{
	if (clock_now() < jit->due_at)
		return;
	uint64_t began = clock_cpu_time();
	read_map(jit, tid);
	uint64_t wait = WAIT_PER_COST * (clock_cpu_time() - began);
	jit->due_at = clock_now() + GREATER(wait, (uint64_t)SHORTEST_WAIT);
}

void jit_code_catch_up(struct jit_code *jit, pid_t tid)
{
	if (jit->due_at)
		read_map(jit, tid ? tid : jit->pid);
}

void jit_code_retire(struct jit_code *jit, pid_t pid)
{
	if (pid != jit->pid)
		return;
	jit_code_catch_up(jit, pid);
	jit->due_at = 0;
}

const char *jit_code_name(const struct jit_code *jit, uint64_t address, uint64_t *start)
{
	return perf_map_find(&jit->map, address, start);
}

bool jit_code_has_names(const struct jit_code *jit)
{
	return jit->map.pieces;
}

char *jit_code_problem(const struct jit_code *jit)
{
	if (jit->refusal)
		return text_format("/tmp/perf-%ld.map was not used to name JIT code, as %s; remove it, and have the "
				   "program write its own",
				   jit->inner_pid, jit->refusal);
	return jit->map.has_dropped
		       ? text_format("/tmp/perf-%ld.map is too large, so only its later lines name JIT code",
				     jit->inner_pid)
		       : NULL;
}

#include "base/file.h"

#include "base/descriptor.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio_ext.h>
#include <sys/stat.h>
#include <unistd.h>

void descriptor_close(int fd)
{
	if (fd >= 0)
		close(fd);
}

struct error *file_read(const char *path, char **data, size_t *size)
{
	return file_read_up_to(path, SIZE_MAX, data, size);
}

struct error *file_read_up_to(const char *path, size_t most, char **data, size_t *size)
{
	struct stat status;
	SCOPED(descriptor_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "cannot read %s", path);
	if (most < SIZE_MAX && fstat(fd, &status) == 0 && (size_t)status.st_size > most)
		return error_from_errno(EFBIG, "cannot read %s", path);
	size_t capacity = 8192, used = 0;
	SCOPED(free) char *buffer = reallocate(NULL, capacity);
	for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, buffer + used, capacity - used - 1)));) {
		if (got < 0)
			return error_from_errno(errno, "cannot read %s", path);
		used += (size_t)got;
		if (used > most)
			return error_from_errno(EFBIG, "cannot read %s", path);
		if (used > capacity / 2 && capacity - 2 < most)
			buffer = reallocate(buffer, capacity = LESSER(2 * capacity - 2, most) + 2);
	}
	buffer[used] = '\0';
	*data = TAKE(buffer);
	if (size)
		*size = used;
	return NULL;
}

char *file_read_setting(const char *format, ...)
{
	SCOPED(free) char *path = TEXT_FROM_ARGUMENTS(format);
	char *text = NULL;
	size_t size = 0;
	if (!failed(file_read(path, &text, &size)) && size && text[size - 1] == '\n')
		text[size - 1] = '\0';
	return text;
}

bool file_read_number(const char *path, long *out)
{
	SCOPED(free) char *text = file_read_setting("%s", path);
	char *end = text;
	if (text)
		*out = strtol(text, &end, 0);
	return end != text;
}

char *file_field(const char *text, const char *name)
{
	for (const char *line = text; line && *line;) {
		const char *end = strchrnul(line, '\n');
		if (text_starts(line, name)) {
			const char *colon = line + strlen(name) + strspn(line + strlen(name), " \t");
			if (*colon == ':')
				return text_trimmed(colon + 1, (size_t)(end - colon - 1));
		}
		line = *end ? end + 1 : end;
	}
	return NULL;
}

struct output {
	FILE *stream;
	int fd;
	int errnum; // Of the first write that failed.
	char *path;
	char *draft; // The name that the file has before it is renamed; NULL when written in place.
	bool named;  // The draft is in the directory. An O_TMPFILE draft is not, so a kill leaves nothing behind.
};

static int open_draft(struct output *output, const struct stat *existing)
{
	char *target = realpath(output->path, NULL); // Write through a symbolic link, not over it.
	if (target) {
		free(output->path);
		output->path = target;
	}
	int length = (int)(path_base(output->path) - output->path);
	SCOPED(free) char *directory = text_format("%.*s.", length, output->path);
	output->draft = text_format("%sperforate-%d-%p", directory, getpid(), (void *)output);
	int fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	if (fd < 0) {
		fd = open(output->draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
		output->named = fd >= 0;
	}
	if (fd >= 0 && existing)
		fchmod(fd, existing->st_mode & 0777);
	return fd;
}

static int open_descriptor(struct output *output)
{
	struct stat status;
	if (text_equal(output->path, "-") || text_equal(output->path, "/dev/stdout"))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	if (text_equal(output->path, "/dev/stderr"))
		return fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
	if (stat(output->path, &status) != 0)
		return errno == ENOENT && *path_base(output->path) ? open_draft(output, NULL) : -1;
	if (!S_ISREG(status.st_mode))
		return open(output->path, O_WRONLY | O_CLOEXEC);
	return access(output->path, W_OK) == 0 ? open_draft(output, &status) : -1;
}

// stdio's own writes drop their bytes when a signal interrupts them, and forget why they failed.
static ssize_t write_out(void *cookie, const char *bytes, size_t size)
{
	struct output *output = cookie;
	if (output->errnum)
		return (ssize_t)size;
	output->errnum = descriptor_write(output->fd, bytes, size);
	if (output->errnum && output->draft)
		(void)!ftruncate(output->fd, 0); // The program and the other outputs need the room.
	return (ssize_t)size;
}

static struct error *cannot_write(const char *path, int errnum)
{
	struct error *err = error_from_errno(errnum, "cannot write %s", text_equal(path, "-") ? "to stdout" : path);
	switch (errnum) {
	case ENOENT:
		return error_hint(err, "create its directory first, or choose another path");
	case ENOSPC:
	case EDQUOT:
		return error_hint(err, "make room there, or choose another path");
	case EFBIG:
		return error_hint(err, "raise the limit with ulimit -f");
	case EMFILE:
		return err;
	case EPIPE:
	case ETIMEDOUT:
		return error_hint(err, "its reader stopped reading; write to a file to have it all");
	default:
		return error_hint(err, "choose another path");
	}
}

struct error *output_open(const char *path, struct output **out)
{
	SCOPED(output_close) struct output *output = NEW(struct output);
	output->path = text_copy(path);
	output->fd = open_descriptor(output);
	if (output->fd >= 0)
		output->stream = fopencookie(output, "w", (cookie_io_functions_t){ .write = write_out });
	if (output->stream) // glibc would lock such a stream for each of the small pieces that JSON is written in.
		__fsetlocking(output->stream, FSETLOCKING_BYCALLER);
	if (!output->stream)
		return cannot_write(path, errno);
	*out = TAKE(output);
	return NULL;
}

FILE *output_stream(struct output *output)
{
	return output->stream;
}

// Returns an errno.
static int link_and_rename(struct output *output)
{
	SCOPED(free) char *self = text_format("/proc/self/fd/%d", output->fd);
	if (!output->named && linkat(AT_FDCWD, self, AT_FDCWD, output->draft, AT_SYMLINK_FOLLOW) != 0)
		return errno;
	output->named = rename(output->draft, output->path) != 0;
	return output->named ? errno : 0;
}

struct error *output_commit(struct output *output)
{
	sigset_t all, former;
	fflush(output->stream);
	if (!output->errnum && output->draft) {
		// A signal between the two steps would leave the draft behind.
		sigfillset(&all);
		sigprocmask(SIG_BLOCK, &all, &former);
		output->errnum = link_and_rename(output);
		sigprocmask(SIG_SETMASK, &former, NULL);
	}
	return output->errnum ? cannot_write(output->path, output->errnum) : NULL;
}

void output_close(struct output *output)
{
	if (!output)
		return;
	if (output->stream)
		fclose(output->stream);
	descriptor_close(output->fd);
	if (output->named)
		unlink(output->draft);
	free(output->draft);
	free(output->path);
	free(output);
}

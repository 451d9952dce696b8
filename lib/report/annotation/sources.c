#include "report/annotation/sources.h"

#include "base/file.h"
#include "base/text.h"

#include <sys/stat.h>
#include <time.h>

enum { LARGEST_SOURCE = 1 << 28 };

static bool is_after_run(const struct profile *profile, time_t time)
{
	struct tm started = { 0 };
	return profile->started && strptime(profile->started, "%Y-%m-%dT%H:%M:%SZ", &started) &&
	       time > timegm(&started);
}

const struct source_file *source_find(struct source_file **files, const struct profile *profile, const char *path)
{
	struct source_file file = { .key = (char *)path };
	struct stat status;
	if (shgeti(*files, file.key) >= 0)
		return shgetp(*files, file.key);
	// The path comes from a profile, and a pipe or a device of that name would never end.
	if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size && status.st_size < LARGEST_SOURCE &&
	    !failed(file_read(path, &file.value, NULL))) {
		file.is_newer = is_after_run(profile, status.st_mtime);
		for (char *rest = file.value; rest;) {
			char *line = strsep(&rest, "\n");
			arrput(file.lines, line);
		}
	}
	shputs(*files, file);
	return shgetp(*files, file.key);
}

void sources_free(struct source_file *files)
{
	for (ptrdiff_t i = 0; i < shlen(files); i++) {
		free(files[i].value);
		arrfree(files[i].lines);
	}
	shfree(files);
}

char *source_line(const struct source_file *file, uint32_t line)
{
	if (!line || line > arrlenu(file->lines))
		return NULL;
	char *text = text_trimmed(file->lines[line - 1], strlen(file->lines[line - 1]));
	text_replace(&text, "\t", " ");
	return text;
}

#include "trace/mappings.h"

#include "base/text.h"

#include <stdio.h>

static bool parse_mapping(char *line, struct mapping *out)
{
	char *fields[5];
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (!(fields[i] = strsep(&line, " ")))
			return false;
	char *end;
	out->span.start = strtoull(fields[0], &end, 16);
	out->span.end = strtoull(end + (*end == '-'), NULL, 16);
	out->executable = strchr(fields[1], 'x');
	out->readable = strchr(fields[1], 'r');
	out->writable = strchr(fields[1], 'w');
	out->shared = strchr(fields[1], 's');
	out->offset = strtoull(fields[2], NULL, 16);
	out->file.device = strtoull(fields[3], &end, 16) << 32;
	out->file.device |= strtoull(end + (*end == ':'), NULL, 16);
	out->file.inode = strtoull(fields[4], NULL, 10);
	out->path = text_copy(line ? line + strspn(line, " ") : "");
	if (strstr(out->path, "\\012"))
		text_replace(&out->path, "\\012", "\n");
	return true;
}

// The kernel makes up the lines as they are read, so stopping early saves its work too.
struct mapping *mappings_read_up_to(const struct task *task, uint64_t address)
{
	struct mapping *mappings = NULL, mapping = { 0 };
	SCOPED(free) char *path = text_format("/proc/%d/maps", task->tid);
	SCOPED(free) char *line = NULL;
	char buffer[BUFSIZ];
	size_t room = 0;
	FILE *file = fopen(path, "re");
	if (!file)
		return NULL;
	setvbuf(file, buffer, _IOFBF, sizeof buffer);
	while (mapping.span.end <= address && getline(&line, &room, file) > 0) {
		line[strcspn(line, "\n")] = '\0';
		if (parse_mapping(line, &mapping))
			arrput(mappings, mapping);
	}
	fclose(file);
	return mappings;
}

struct mapping *mappings_read(const struct task *task)
{
	return mappings_read_up_to(task, UINT64_MAX);
}

void mappings_free(struct mapping *mappings)
{
	FOR_EACH(mapping, mappings)
		free(mapping->path);
	arrfree(mappings);
}

size_t mappings_from(const struct mapping *mappings, uint64_t address)
{
	size_t count = COUNT_UP_TO(mappings, address);
	return count - (count && span_holds(mappings[count - 1].span, address));
}

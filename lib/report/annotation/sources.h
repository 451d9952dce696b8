// The text of the source files that a profile names, where they are still there.
#pragma once

#include "profile/profile.h"

struct source_file {
	char *key;     // Its path.
	char *value;   // Its text, or NULL.
	char **lines;  // array of pointers into that
	bool is_newer; // Than the run.
};

// *files is a map, which starts as NULL and borrows the paths. The result lives until the next call.
const struct source_file *source_find(struct source_file **files, const struct profile *profile, const char *path);
void sources_free(struct source_file *files);
// Without its indentation, or NULL. Lines count from 1. The caller frees it.
char *source_line(const struct source_file *file, uint32_t line);

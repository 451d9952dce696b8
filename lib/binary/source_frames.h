// The functions that an instruction lies in, as the source has them: its own, and those that were inlined there.
#pragma once

#include "binary/binary.h"

struct source_frame {
	char *function; // As -r takes it. NULL if it has no name.
	char *location; // "file.c:12", or NULL: of the instruction in the innermost, and of the inlined call in others.
};

// An array of at least one, the outermost first.
struct source_frame *binary_source_frames(struct binary *bin, uint64_t address);
void source_frames_free(struct source_frame *frames);
DEFINE_SCOPED(source_frames_free, struct source_frame *)

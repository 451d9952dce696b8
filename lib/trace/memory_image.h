// Rebuilds an ELF file that can no longer be opened from its segments in a process. `start` is where its header is.
#pragma once

#include "binary/binary.h"
#include "trace/task.h"

// Of its first bytes, which hold the headers and the build ID. 0 if no ELF file begins there.
uint64_t memory_image_digest(struct task *task, uint64_t start);
// The caller owns the result, which has no sections. NULL if it cannot be read.
struct binary *memory_image_read(struct task *task, uint64_t start, const char *path);

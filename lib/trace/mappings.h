// The memory map of a process, as /proc/PID/maps has it.
#pragma once

#include "binary/span.h"
#include "trace/task.h"

// What a mapping says of its file, even of one that has no name any more. Zeroes for anonymous memory.
struct file_id {
	uint64_t device, inode;
};

static inline bool file_ids_equal(struct file_id a, struct file_id b)
{
	return a.device == b.device && a.inode == b.inode;
}

struct mapping {
	struct span span;
	uint64_t offset;
	struct file_id file;
	bool readable, writable, executable, shared;
	char *path; // "", or a name in brackets, if it has no file.
};

// An array in address order, for mappings_free. NULL if the task has gone.
struct mapping *mappings_read(const struct task *task);
// The same, as far as the first that ends after `address`.
struct mapping *mappings_read_up_to(const struct task *task, uint64_t address);
void mappings_free(struct mapping *mappings);
DEFINE_SCOPED(mappings_free, struct mapping *)

// The index of the first that ends after `address`, or their number.
size_t mappings_from(const struct mapping *mappings, uint64_t address);

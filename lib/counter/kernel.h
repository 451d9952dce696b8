// Every request that lib/counter makes of the kernel. Tests put a simulated PMU here, by wrapping these at link time.
#pragma once

#include "base/memory.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PMU_FOLDER "/sys/bus/event_source/devices"

// A descriptor, or a negated errno. `tid` 0 is the caller; `leader` is -1 for a new group.
int kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int leader);
bool kernel_enable_group(int leader);
// The number of words read.
size_t kernel_read_group(int leader, uint64_t *words, size_t capacity);
// Maps the event's first page at `place`, over what is there.
bool kernel_map_event(int fd, void *place);
void kernel_close_event(int fd); // Accepts -1.
DEFINE_SCOPED(kernel_close_event, int)

// A file of /sys or /proc without its final newline, or NULL. The caller frees it.
char *kernel_setting(const char *path);
// A sorted array of names, for strings_free.
char **kernel_folder(const char *path);

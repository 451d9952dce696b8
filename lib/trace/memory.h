// The memory of a traced thread, through /proc/PID/mem.
#pragma once

#include "trace/task_state.h"

bool task_read(struct task *task, uint64_t address, void *bytes, size_t size);
// Unlike task_read, this fails for memory that the program itself may not read.
bool task_read_as_program(struct task *task, uint64_t address, void *bytes, size_t size);
// Writes through to read-only code too.
bool task_write(struct task *task, uint64_t address, const void *bytes, size_t size);
// Whether the kernel now refuses to open it and its map, as for an undumpable process. What is open goes on working.
bool task_memory_is_forbidden(const struct task *task);
// Opens it now, as the process may forbid that later.
void task_open_memory(struct task *task);
struct word_reader task_memory(struct task *task);
// The address of those that the kernel gave the program at its start, or 0.
uint64_t task_random_bytes(struct task *task);

// For many small changes to code, which nothing but perforate writes. From the first of these to the last, which nest,
// small reads and writes go to copies of their pages.
void task_hold_writes(struct task *task);
void task_release_writes(struct task *task);
// Makes those so far take effect. A thread that is resumed does this too.
void task_flush_writes(struct task *task);

// The memory that an address space shares with perforate for its runtime. It comes in segments, each larger than the
// last.
#pragma once

#include "patch/state.h"

void segments_init(struct patch_space *own, const struct patch_run *run);
// Maps the first, with the runtime_space in it, unless that has been done.
bool segments_start(struct thread *thread);
// Maps another, unless the newest has room for `size`.
bool segments_grow(struct thread *thread, size_t size);
// Zeroed memory whose pages the program has. Returns perforate's mapping of it, or NULL.
void *segments_allocate(struct thread *thread, size_t size, uint64_t *address);
// With `thread`, from the program too.
void segments_unmap(struct patch_space *own, struct thread *thread);
// Tells the runtime what it must know of the files that are loaded.
void segments_note_modules(const struct address_space *space);

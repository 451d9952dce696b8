// The patch engine over the life of an address space, as struct engine_ops describes it.
#pragma once

#include "patch/state.h"
#include "tracee/engine.h"

void patch_space_create(struct address_space *space, const struct address_space *parent);
void patch_space_catch_up(struct thread *thread, uint64_t generation);
void patch_space_restore_code(struct thread *thread);
void patch_space_unmap(struct thread *thread);
void patch_space_destroy(struct address_space *space);

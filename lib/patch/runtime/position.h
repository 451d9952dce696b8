// Tells which stack the thread is on, from what perforate has found out so far.
#pragma once

#include "patch/runtime/block.h"

// For a frame that is complete. It also notes in the block how far sp can go on that stack.
struct runtime_stack position_find(struct runtime_block *block);
// The canonical frame address, or 0. The frame must be complete here too.
uint64_t position_frame(const struct runtime_block *block, struct frame_rule rule);
// Whether makecontext has been given this stack before, and nothing has taken its place.
bool position_is_announced(const struct runtime_space *space, struct span span);

// Hidden, or some compilers would take its address from a table.
__attribute__((visibility("hidden"))) bool read_own_word(void *context, uint64_t address, uint64_t *out);
#define OWN_MEMORY ((struct word_reader){ read_own_word, NULL })

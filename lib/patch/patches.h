// The patches of an address space, by their code and by the bytes of the program that they have claimed.
#pragma once

#include "patch/state.h"

struct patch *patch_around(const struct address_space *space, uint64_t pc);
// A live or suspended one that has claimed any byte of the span.
struct patch *patch_over_span(const struct address_space *space, struct span span);
struct patch *patch_over(const struct address_space *space, uint64_t address);
const struct patch_step *patch_step_at(const struct patch *patch, uint64_t address); // Accepts NULL.
// The bytes that a step's jump overwrites, and those of its trampoline. Either may be empty.
struct span step_jump(const struct patch_step *step);
struct span step_trampoline(const struct patch_step *step);
// The step that has a trampoline at this address, or NULL.
const struct patch_step *patch_step_by_trampoline(const struct patch *patch, uint64_t address);
// Whether a thread at this address would run the wrong bytes, or miss a stub, while the patch is live.
bool patch_hides(const struct patch *patch, uint64_t address);

// Where the stub or the moved instruction for `address` is, in a patch that is not discarded. Otherwise 0.
uint64_t patches_stub(struct address_space *space, uint64_t address);
uint64_t patches_moved(struct address_space *space, uint64_t address);

// Takes over the patches, which are an array.
void patches_add(struct address_space *space, struct patch **patches);
// It must not be live.
void patch_unclaim(struct address_space *space, struct patch *patch);
void patches_forget_trap_stub(struct address_space *space, uint64_t address);
// For code that has been unmapped.
void patches_forget(struct address_space *space, struct span span);
void patches_copy(struct address_space *child, const struct address_space *parent);

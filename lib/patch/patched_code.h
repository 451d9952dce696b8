// What the patch engine does to a program's code, and knows of it, as struct engine_ops describes it.
#pragma once

#include "patch/state.h"
#include "tracee/engine.h"

struct breakpoint *patched_plant(struct thread *thread, uint64_t address);
void patched_before_new_site(struct thread *thread, const struct site *site, uint64_t address);
void patched_sites_planted(struct thread *thread);
bool patched_covers(struct address_space *space, uint64_t address);
bool patched_hides(struct address_space *space, uint64_t address);
uint64_t patched_moved_to(struct address_space *space, uint64_t address);
struct copied_probe *patched_list_jumps_to(struct address_space *space, uint64_t target);
void patched_unloaded(struct address_space *space, struct span span);
bool patched_locate_frame(struct address_space *space, struct frame_registers *frame, bool *found);

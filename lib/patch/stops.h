// What the patch engine does when a thread stops, as struct engine_ops describes it.
#pragma once

#include "patch/state.h"
#include "tracee/engine.h"

void stops_begin(struct thread *thread, const struct stop *stop);
enum trap_owner stops_claim_trap(struct thread *thread, struct engine_trap *trap);
bool stops_take_hit(struct thread *thread, struct breakpoint *breakpoint, const struct engine_trap *trap);
uint64_t stops_pass(struct thread *thread, struct breakpoint *breakpoint, const struct engine_trap *trap,
		    bool has_crossed);
bool stops_own_fault(struct thread *thread, int signal);
enum resume stops_choose_code(struct thread *thread);

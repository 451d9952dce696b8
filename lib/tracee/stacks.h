// Tells which stack a thread is on: its own, an alternate one for signals, a coroutine's or a goroutine's.
#pragma once

#include "tracee/thread.h"

struct position stack_position(struct thread *thread, const struct regs *regs);
// The same for a thread that has gone on since. `top` is as high as its stack is known to reach.
struct position stack_position_below(struct thread *thread, uint64_t sp, uint64_t top);
// After that: the addresses around `sp` for which it would give the same.
struct span stack_extent(const struct thread *thread, uint64_t sp);
void stack_find_own(struct thread *thread, const struct mapping *mappings, uint64_t inside);
void stack_ensure_own(struct thread *thread, uint64_t sp); // Finds it, unless it is known.
void stack_announce(struct address_space *space, struct span span);
void stack_note_handler(struct thread *thread);
// The canonical frame address by `rule`, or 0.
uint64_t stack_frame(struct task *task, const struct regs *regs, struct frame_rule rule);
// Or 0. `regs` is NULL for any but the innermost frame.
uint64_t stack_return_address(struct task *task, const struct regs *regs, struct frame_rule rule, uint64_t frame);
struct frame_rule stack_rule_at(const struct address_space *space, uint64_t pc);

// Functions whose counts or bottlenecks are known, for perforate to measure itself on. Each port writes them in
// loops.S, with these same counts. They have unwind tables, so an address finds one in a stripped file.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The branches of the first two are all taken, as some Arm cores count no others.
enum { LEAF_INSTRUCTIONS = 10, LEAF_BRANCHES = 2 };
void arch_loop_leaf(void);

// The counts are its own, without those of its calls of arch_loop_leaf.
enum { OUTER_INSTRUCTIONS = 8, OUTER_BRANCHES = 4, OUTER_CALLS = 3 };
void arch_loop_outer(void);

// From here on, `turns` is never 0.
#define SPIN_INSTRUCTIONS(turns) (2 * (turns) + 3)
void arch_loop_spin(uint64_t turns);

// Spins before and after a system call.
#define SYSCALL_INSTRUCTIONS(turns) (4 * (turns) + 5)
void arch_loop_syscall(uint64_t first, uint64_t second, uint64_t third, long number, uint64_t turns);

// Writes a byte at each turn.
void arch_loop_touch(char *memory, size_t stride, uint64_t turns);

// Follows pointers, and returns the last.
void *arch_loop_chase(void *start, uint64_t turns);
// Branches on a random bit at each turn. Returns the next seed.
uint64_t arch_loop_guess(uint64_t seed, uint64_t turns);
// Each division needs the result of the last. They are of floating point, as some cores divide integers in microcode.
void arch_loop_divide(uint64_t turns);
// Independent additions and loads.
void arch_loop_add(uint64_t turns);
// Nothing but 512 jumps a turn, of which a core can fetch only one or two in a cycle.
void arch_loop_jump(uint64_t turns);

// step is called 60 times: inlined 10 times in early.c and 20 times in late.c, and 30 times through a pointer.
#pragma once

extern volatile long total;

static inline __attribute__((always_inline)) void step(long amount)
{
	total += amount; // FIRST
	total *= 5;
	total ^= 9; // LAST
}

void early(void);
void late(void);

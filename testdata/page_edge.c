// Passes two labels with sp just above the edge of a page, and then calls a function that writes below that edge.
#include "fixture.h"

#include <alloca.h>
#include <stdint.h>

#define LABEL(name) __asm__ volatile(".globl " #name "\n" #name ": nop" ::: "memory")

enum { UNUSED_DEPTH = 1 << 20, ROOM_ABOVE_EDGE = 96 };

OPAQUE void go_deeper(void)
{
	volatile char bytes[2 * ROOM_ABOVE_EDGE];
	bytes[0] = 1;
}

OPAQUE void stand_at_edge(int touches_below)
{
	uintptr_t start = (uintptr_t)alloca(UNUSED_DEPTH);
	*(volatile char *)start = 1;
	volatile char *top = alloca(PAGE + start % PAGE - ROOM_ABOVE_EDGE);
	*top = 1;
	if (touches_below)
		top[-PAGE] = 1;
	touch(1);
	LABEL(edge_start);
	touch(2);
	LABEL(edge_end);
	go_deeper();
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	stand_at_edge(argc > 1 && !strcmp(argv[1], "touched"));
}

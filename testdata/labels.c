// Global labels without a type, in the middle of a function. Each call takes 2 page faults between them.
#include "fixture.h"

#define LABEL(name) __asm__ volatile(".globl " #name "\n" #name ": nop" ::: "memory")

OPAQUE void stages(int goes_on)
{
	LABEL(first_label);
	touch(2);
	if (!goes_on)
		return;
	LABEL(second_label);
	touch(5);
}

int main(void)
{
	for (int i = 0; i < 4; i++) {
		stages(i % 2);
		touch(3);
	}
}

// A program of three units, for tests that take away the debug information of one.
#include "step.h"

#include <unistd.h>

volatile long total;
static void (*volatile indirect)(long) = step;

int main(void)
{
	for (int i = 0; i < 10; i++)
		early();
	for (int i = 0; i < 20; i++)
		late();
	for (int i = 0; i < 30; i++)
		indirect(i);
	return getppid() < 0;
}

// Calls each function 10 times directly, and 10 times through a pointer.
#include <stdio.h>

__attribute__((noinline)) int global_step(int n)
{
	return 3 * n + 1;
}

__attribute__((noinline)) static int local_step(int n)
{
	return n / 2;
}

int (*volatile steps[])(int) = { global_step, local_step };
int (*volatile print)(const char *) = puts;

int main(void)
{
	int n = 7;
	for (int i = 0; i < 10; i++)
		n = steps[0](steps[1](global_step(local_step(n))));
	return print(n ? "done" : "zero") < 0;
}

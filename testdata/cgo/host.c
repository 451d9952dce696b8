// Does what sums.go's main does, with the library that it was linked with, or else the one that is named.
#include <dlfcn.h>
#include <stdio.h>

__attribute__((noinline)) long add_up(long (*sum)(long))
{
	long total = 0;
	for (int i = 0; i < 10; i++)
		total += sum(49);
	return total;
}

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : RTLD_DEFAULT;
	long (*sum)(long) = (long (*)(long))dlsym(library, "Sum");
	return !sum || printf("%ld\n", add_up(sum)) < 0;
}

// Prints where the kernel put the program's libraries and mappings, some of which are made inside a region.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

static int print_library(struct dl_phdr_info *library, size_t size, void *context)
{
	(void)size;
	(void)context;
	printf("%#lx %s\n", library->dlpi_addr, library->dlpi_name);
	return 0;
}

__attribute__((noinline)) void *map_memory(void *result)
{
	for (size_t size = 4096; size <= 4 << 20; size *= 4)
		printf("%p\n", mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	return result;
}

int main(void)
{
	pthread_t thread;
	map_memory(NULL);
	if (!dlopen("libm.so.6", RTLD_NOW) || pthread_create(&thread, NULL, map_memory, NULL) != 0)
		return 1;
	pthread_join(thread, NULL);
	return dl_iterate_phdr(print_library, NULL);
}

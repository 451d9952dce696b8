#include "base/memory.h"

static void (*out_of_memory_handler)(void) = abort;

void set_out_of_memory_handler(void (*handler)(void))
{
	out_of_memory_handler = handler;
}

void out_of_memory(void)
{
	out_of_memory_handler();
	abort();
}

void *allocate(size_t count, size_t size)
{
	void *block = calloc(GREATER(count, 1), GREATER(size, 1));
	if (!block)
		out_of_memory();
	return block;
}

void *reallocate(void *block, size_t size)
{
	block = realloc(block, GREATER(size, 1));
	if (!block)
		out_of_memory();
	return block;
}

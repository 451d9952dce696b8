#include "base/memory.h"

static void (*out_of_memory_handler)(const char *hint);
static const char *out_of_memory_hint;

void set_out_of_memory_handler(void (*handler)(const char *hint))
{
	out_of_memory_handler = handler;
}

void set_out_of_memory_hint(const char *hint)
{
	out_of_memory_hint = hint;
}

void out_of_memory(void)
{
	if (out_of_memory_handler)
		out_of_memory_handler(out_of_memory_hint);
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

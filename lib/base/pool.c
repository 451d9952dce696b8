#include "base/pool.h"

#include "base/memory.h"

enum { CHUNK_SIZE = 256 << 10 };

static void *allocate_chunk(long size)
{
	return reallocate(NULL, (size_t)size);
}

void pool_init(struct obstack *pool, size_t alignment)
{
	obstack_specify_allocation(pool, CHUNK_SIZE, (int)alignment, allocate_chunk, free);
}

void *pool_allocate(struct obstack *pool, size_t size)
{
	return obstack_alloc(pool, (int)size);
}

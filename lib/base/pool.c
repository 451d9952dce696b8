#include "base/pool.h"

#include "base/containers.h"

enum { CHUNK_SIZE = 256 << 10 };

void *pool_allocate(struct pool *pool, size_t size, size_t alignment)
{
	if (pool->end - pool->next < size + alignment) {
		size_t room = GREATER(size + alignment, (size_t)CHUNK_SIZE);
		arrput(pool->chunks, reallocate(NULL, room));
		pool->next = (uintptr_t)arrlast(pool->chunks);
		pool->end = pool->next + room;
	}
	uintptr_t start = (pool->next + alignment - 1) & -alignment;
	pool->next = start + size;
	return (void *)start;
}

void pool_release(struct pool *pool)
{
	FOR_EACH(chunk, pool->chunks)
		free(*chunk);
	arrfree(pool->chunks);
	pool->next = pool->end = 0;
}

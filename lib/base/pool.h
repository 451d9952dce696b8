// Memory for many small things that end together. They lie side by side, and are not zeroed.
// It is no obstack, as libiberty and the C library both define those functions, with different types.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { CACHE_LINE_SIZE = 64 };

// It starts as all 0.
struct pool {
	void **chunks; // array
	uintptr_t next, end;
};

// The alignment is a power of two.
void *pool_allocate(struct pool *pool, size_t size, size_t alignment) __attribute__((returns_nonnull));
void pool_release(struct pool *pool);

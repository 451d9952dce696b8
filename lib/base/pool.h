// Memory for many small things that end together, by obstack_free. They lie side by side, and are not zeroed.
#pragma once

#include <obstack.h>

enum { CACHE_LINE_SIZE = 64 };

void pool_init(struct obstack *pool, size_t alignment);
void *pool_allocate(struct obstack *pool, size_t size);

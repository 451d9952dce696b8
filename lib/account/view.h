// Reads the structures of account/state.h where the program may have written anything, and may still be writing.
// Everything is copied before it is checked, and no list is followed further than the memory could hold.
#pragma once

#include "account/state.h"

#include <string.h>

struct memory_view {
	// NULL unless all the bytes are there.
	const void *(*find)(const struct memory_view *view, uint64_t address, size_t size);
	size_t size;		    // Of all that it can find.
	const size_t *region_count; // As it grows.
};

static inline bool view_copy(const struct memory_view *view, uint64_t address, void *out, size_t size)
{
	const void *found = address ? view->find(view, address, size) : NULL;
	if (found)
		memcpy(out, found, size);
	return found;
}

// Copies what one of the program's pointers leads to.
#define VIEW_GET(view, pointer, out) view_copy(view, (uintptr_t)(pointer), out, sizeof *(out))

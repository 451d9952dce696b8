// Allocation and scope guards. Allocation does not fail: without memory, it does not return.
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
// -1, 0 or 1, for qsort.
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

// Calls the handler, which must allocate nothing and end the process. Aborts if there is none.
void out_of_memory(void) __attribute__((noreturn));
void set_out_of_memory_handler(void (*handler)(const char *hint));
// What the handler is given, until it is set to NULL. The caller keeps the text.
void set_out_of_memory_hint(const char *hint);

// Zeroed, and never NULL.
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *reallocate(void *block, size_t size) __attribute__((returns_nonnull));
#define NEW(type) ((type *)allocate(1, sizeof(type)))

// `SCOPED(f) T x` calls f(x) when x leaves scope. DEFINE_SCOPED(f, T) makes that available.
#define SCOPED(release) __attribute__((cleanup(release##_at_exit), unused))
#define DEFINE_SCOPED(release, type)                                                                                   \
	static inline void release##_at_exit(__typeof__(type) *variable)                                               \
	{                                                                                                              \
		release(*variable);                                                                                    \
	}

static inline void free_at_exit(void *variable)
{
	free(*(void **)variable);
}

// Moves a pointer out of a scoped variable.
#define TAKE(variable)                                                                                                 \
	({                                                                                                             \
		__typeof__(variable) taken_ = (variable);                                                              \
		(variable) = NULL;                                                                                     \
		taken_;                                                                                                \
	})

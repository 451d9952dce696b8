// Growable arrays and hash maps, from stb_ds. NULL is an empty one. Declarations mark them "array" or "map".
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

#define STBDS_REALLOC(context, block, size) reallocate(block, size)
#define STBDS_FREE(context, block) free(block)
#include <stb/stb_ds.h>

// `item` points at each element in turn. The array must not grow meanwhile.
#define FOR_EACH(item, array) for (__typeof__(*(array)) *item = (array); item && item < (array) + arrlen(array); item++)

#define SORT(array, compare) ((array) ? qsort(array, arrlenu(array), sizeof *(array), compare) : (void)0)

#define TRUNCATE(array, count) ((array) ? (void)(stbds_header(array)->length = (count)) : (void)0)
#define CLEAR(array) TRUNCATE(array, 0)

// stb_ds's arrins mixes signed and unsigned lengths.
#define INSERT(array, at, item)                                                                                        \
	do {                                                                                                           \
		size_t at_ = (at);                                                                                     \
		(void)arraddnptr(array, 1);                                                                            \
		memmove((array) + at_ + 1, (array) + at_, (arrlenu(array) - 1 - at_) * sizeof *(array));               \
		(array)[at_] = (item);                                                                                 \
	} while (0)

#define COPY_OF(array)                                                                                                 \
	({                                                                                                             \
		__typeof__(&*(array)) copy_ = NULL;                                                                    \
		FOR_EACH(item_, array)                                                                                 \
			arrput(copy_, *item_);                                                                         \
		copy_;                                                                                                 \
	})

// For SCOPED(array_free).
void array_free_at_exit(void *variable);

// The number of leading elements that are at most `key`, in an array sorted by a uint64_t first member.
size_t count_up_to(const void *array, size_t count, size_t size, uint64_t key);
#define COUNT_UP_TO(array, key) count_up_to(array, arrlenu(array), sizeof *(array), key)

// Orders structures by a uint64_t first member.
int compare_leading_u64(const void *left, const void *right);

// Arrays of owned strings.
bool strings_contain(char *const *array, const char *text);
void strings_add_once(char ***array, const char *text); // Copies.
char **strings_copy(char *const *array);
char *strings_join(char *const *array, const char *separator);
void strings_free(char **array);
DEFINE_SCOPED(strings_free, char **)

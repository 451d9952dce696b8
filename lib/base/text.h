// Strings. Every returned `char *` belongs to the caller.
#pragma once

#include "base/memory.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

char *text_copy(const char *text); // NULL for NULL.
char *text_copy_part(const char *text, size_t length) __attribute__((returns_nonnull));
char *text_trimmed(const char *text, size_t length) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *text_format_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0) __attribute__((returns_nonnull));
void text_append(char **text, const char *format, ...) PRINTF_LIKE(2, 3); // *text may be NULL.
void text_replace(char **text, const char *old, const char *replacement); // Every occurrence.

// Formats the variable arguments of the calling function.
#define TEXT_FROM_ARGUMENTS(format)                                                                                    \
	({                                                                                                             \
		va_list arguments_;                                                                                    \
		va_start(arguments_, format);                                                                          \
		char *text_ = text_format_list(format, arguments_);                                                    \
		va_end(arguments_);                                                                                    \
		text_;                                                                                                 \
	})

static inline bool text_equal(const char *left, const char *right)
{
	return strcmp(left, right) == 0;
}

static inline bool text_starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix);
bool text_is_word_character(char c);
const char *path_base(const char *path);

// The whole text as an unsigned number. Base 0 means decimal, or hexadecimal after 0x.
bool text_to_u64(const char *text, int base, uint64_t *out);

// Valid UTF-8: other bytes become \xNN.
char *text_as_utf8(const char *text);
// The same, with control characters spelled out too, so that a terminal shows them and does not obey them.
char *text_printable(const char *text);
// Terminal columns of printable text.
size_t text_width(const char *text);
// The number of leading bytes that make whole characters and fit in `width` columns.
size_t text_fitting_bytes(const char *text, size_t width);
// The number of bytes of the first character; 1 if they are not UTF-8.
size_t text_character_size(const char *text);

// Collects the few candidates that look most like a mistyped word.
enum { SUGGESTIONS_KEPT = 3 };
struct suggestions {
	const char *typed;
	char *best[SUGGESTIONS_KEPT];
	size_t distance[SUGGESTIONS_KEPT];
};
void suggestions_offer(struct suggestions *suggestions, const char *candidate);
// "did you mean 'a' or 'b'?", or NULL. Releases the candidates.
char *suggestions_finish(struct suggestions *suggestions);

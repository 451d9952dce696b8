#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <utf8proc.h>

char *text_copy(const char *text)
{
	return text ? text_copy_part(text, strlen(text)) : NULL;
}

char *text_copy_part(const char *text, size_t length)
{
	return memcpy(allocate(length + 1, 1), text, length);
}

char *text_trimmed(const char *text, size_t length)
{
	for (; length && isspace((unsigned char)*text); length--)
		text++;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	return text_copy_part(text, length);
}

char *text_format_list(const char *format, va_list arguments)
{
	char *text;
	if (vasprintf(&text, format, arguments) < 0)
		out_of_memory();
	return text;
}

char *text_format(const char *format, ...)
{
	return TEXT_FROM_ARGUMENTS(format);
}

void text_append(char **text, const char *format, ...)
{
	SCOPED(free) char *tail = TEXT_FROM_ARGUMENTS(format);
	size_t length = *text ? strlen(*text) : 0, added = strlen(tail) + 1;
	*text = reallocate(*text, length + added);
	memcpy(*text + length, tail, added);
}

void text_replace(char **text, const char *old, const char *replacement)
{
	char *result = NULL;
	const char *rest = *text;
	for (const char *hit; (hit = strstr(rest, old)); rest = hit + strlen(old))
		text_append(&result, "%.*s%s", (int)(hit - rest), rest, replacement);
	if (!result)
		return;
	text_append(&result, "%s", rest);
	free(*text);
	*text = result;
}

bool text_ends(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);
	return length >= tail && text_equal(text + length - tail, suffix);
}

bool text_is_word_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

bool text_to_u64(const char *text, int base, uint64_t *out)
{
	if (!isxdigit((unsigned char)*text))
		return false;
	if (!base)
		base = strncasecmp(text, "0x", 2) == 0 ? 16 : 10;
	char *end;
	errno = 0;
	*out = strtoull(text, &end, base);
	return !errno && !*end;
}

// The length of the character at `text`, or 0 if it is not valid UTF-8.
static size_t decode_utf8(const char *text, utf8proc_int32_t *code)
{
	utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, code);
	return length > 0 ? (size_t)length : 0;
}

static char *escape_bytes(const char *text, bool controls_too)
{
	char *result = allocate(strlen(text) + 1, 4), *out = result;
	while (*text) {
		utf8proc_int32_t code;
		size_t length = decode_utf8(text, &code);
		if (length && !(controls_too && utf8proc_category(code) == UTF8PROC_CATEGORY_CC)) {
			out = mempcpy(out, text, length);
			text += length;
		} else {
			out += snprintf(out, 5, "\\x%02x", (uint8_t)*text++);
		}
	}
	return result;
}

char *text_as_utf8(const char *text)
{
	return escape_bytes(text, false);
}

char *text_printable(const char *text)
{
	return escape_bytes(text, true);
}

size_t text_character_size(const char *text)
{
	utf8proc_int32_t code;
	size_t length = decode_utf8(text, &code);
	return length ? length : 1;
}

// Not wcwidth(), which needs a UTF-8 locale; CI runners often have none.
static size_t character_width(const char *text)
{
	utf8proc_int32_t code;
	return decode_utf8(text, &code) ? (size_t)utf8proc_charwidth(code) : 1;
}

size_t text_width(const char *text)
{
	size_t width = 0;
	for (; *text; text += text_character_size(text))
		width += character_width(text);
	return width;
}

size_t text_fitting_bytes(const char *text, size_t width)
{
	const char *end = text;
	for (size_t used = 0; *end; end += text_character_size(end)) {
		used += character_width(end);
		if (used > width)
			break;
	}
	return (size_t)(end - text);
}

// Insertions, deletions, changes and swaps of neighbours, ignoring case. SIZE_MAX for texts too long to bother with.
static size_t edit_distance(const char *left, const char *right)
{
	enum { LONGEST = 200 };
	size_t rows[3][LONGEST + 1], height = strlen(left), width = strlen(right);
	if (height > LONGEST || width > LONGEST)
		return SIZE_MAX;
	for (size_t i = 0; i <= height; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *twice_above = rows[(i + 1) % 3];
		for (size_t j = 0; j <= width; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			bool differ = tolower((unsigned char)left[i - 1]) != tolower((unsigned char)right[j - 1]);
			row[j] = LESSER(LESSER(above[j], row[j - 1]) + 1, above[j - 1] + differ);
			if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1])
				row[j] = LESSER(row[j], twice_above[j - 2] + 1);
		}
	}
	return rows[height % 3][width];
}

static size_t unlikeness(const char *typed, const char *candidate)
{
	size_t length = strlen(typed), other = strlen(candidate), allowed = 1 + length / 4;
	// A name that lacks only its namespace or package is the likeliest slip of all.
	if (other > length && text_ends(candidate, typed) && strchr(":./", candidate[other - length - 1]))
		return 0;
	if (other <= length + allowed && length <= other + allowed) {
		size_t distance = edit_distance(typed, candidate);
		if (distance <= allowed)
			return distance;
	}
	return length >= 3 && strcasestr(candidate, typed) ? allowed + other - length : SIZE_MAX;
}

void suggestions_offer(struct suggestions *suggestions, const char *candidate)
{
	size_t distance = unlikeness(suggestions->typed, candidate), at = 0;
	if (distance == SIZE_MAX)
		return;
	for (; at < SUGGESTIONS_KEPT && suggestions->best[at] && suggestions->distance[at] <= distance; at++)
		if (text_equal(suggestions->best[at], candidate))
			return;
	if (at == SUGGESTIONS_KEPT)
		return;
	free(suggestions->best[SUGGESTIONS_KEPT - 1]);
	for (size_t i = SUGGESTIONS_KEPT - 1; i > at; i--) {
		suggestions->best[i] = suggestions->best[i - 1];
		suggestions->distance[i] = suggestions->distance[i - 1];
	}
	suggestions->best[at] = text_copy(candidate);
	suggestions->distance[at] = distance;
}

char *suggestions_finish(struct suggestions *suggestions)
{
	char *text = NULL;
	for (size_t i = 0; i < SUGGESTIONS_KEPT && suggestions->best[i]; i++) {
		bool last = i + 1 == SUGGESTIONS_KEPT || !suggestions->best[i + 1];
		const char *lead = last ? " or" : ",";
		text_append(&text, "%s '%s'%s", i ? lead : "did you mean", suggestions->best[i], last ? "?" : "");
		free(TAKE(suggestions->best[i]));
	}
	return text;
}

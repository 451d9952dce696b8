#include "profile/json_input.h"

#include "base/library.h"
#include "base/text.h"
#include "profile/profile.h"

#include <errno.h>
#include <iconv.h>

enum { MAX_DEPTH = 200, LONGEST_CHARACTER = 4 };

static const char cut_short[] = "it ends too early, as if it had been cut short";

struct encoding {
	const char *name, *byte_order_mark;
	size_t mark_size;
};

// The first of UTF-32's marks begins with one of UTF-16's.
static const struct encoding encodings[] = {
	{ "UTF-32", "\xff\xfe\0\0", 4 },
	{ "UTF-32", "\0\0\xfe\xff", 4 },
	{ "UTF-16", "\xff\xfe", 2 },
	{ "UTF-16", "\xfe\xff", 2 },
};

// iconv takes the order of the bytes from the mark, and drops the mark. *length goes from the room in `out` to what
// was written.
static struct error *convert_to_utf8(const char *encoding, const char *text, size_t size, char *out, size_t *length)
{
	if (IS_STATIC_BUILD) // glibc loads its converters as libraries.
		return error_new("it is in %s, which a static perforate cannot convert; save it as UTF-8", encoding);
	iconv_t converter = iconv_open("UTF-8", encoding);
	if (converter == (iconv_t)-1)
		return error_new("it is in %s, which this C library cannot convert; save it as UTF-8", encoding);
	size_t room = *length;
	char *from = (char *)text, *to = out;
	int errnum = iconv(converter, &from, &size, &to, &room) == (size_t)-1 ? errno : 0;
	iconv_close(converter);
	*length = (size_t)(to - out);
	if (errnum == EINVAL)
		return error_new("it is not valid %s: %s", encoding, cut_short);
	return errnum ? error_new("it is not valid %s at byte %td", encoding, from - text) : NULL;
}

// jansson has a code for a cut between tokens or in text, but not for one inside a word, a number or a character.
static bool is_cut_short(const json_error_t *error, const char *text, size_t size)
{
	size_t unread = size - (size_t)error->position;
	if (json_error_code(error) == json_error_premature_end_of_input)
		return true;
	if (json_error_code(error) == json_error_invalid_utf8)
		return unread < LONGEST_CHARACTER && (unsigned char)text[size - 1] >= 0x80;
	return !unread && text[size - 1] != '}' && text[size - 1] != ']';
}

static struct error *too_deep(void)
{
	return error_new("it nests more than %d deep", MAX_DEPTH);
}

static struct error *explain(const json_error_t *error, const char *text, size_t size)
{
	const char *problem = error->text;
	if (json_error_code(error) == json_error_stack_overflow)
		return too_deep();
	if (json_error_code(error) == json_error_null_character)
		problem = "text holds \\u0000, which perforate never writes";
	else if (json_error_code(error) == json_error_end_of_input_expected)
		problem = "something follows the end of the JSON";
	else if (is_cut_short(error, text, size))
		problem = cut_short;
	return error_new("it is not valid JSON: line %d: %s", error->line, problem);
}

// jansson's own limit, which is fixed when it is built, bounds this recursion.
static size_t depth_of(json_t *value)
{
	size_t deepest = 0;
	if (!json_is_array(value) && !json_is_object(value))
		return 0;
	for (size_t i = 0; i < json_array_size(value); i++) {
		size_t depth = depth_of(json_array_get(value, i));
		deepest = GREATER(deepest, depth);
	}
	for (void *member = json_object_iter(value); member; member = json_object_iter_next(value, member)) {
		size_t depth = depth_of(json_object_iter_value(member));
		deepest = GREATER(deepest, depth);
	}
	return deepest + 1;
}

static struct error *parse_utf8(const char *text, size_t size, json_t **out)
{
	if (strspn(text, " \t\r\n") == size)
		return error_new("it is empty");
	// jansson would report the end of the file there.
	if (strlen(text) < size)
		return error_new("it is not valid JSON: it has a NUL byte, as binary files do, and UTF-16 that lacks "
				 "its byte-order mark");
	json_error_t error;
	// Counts go up to 2^64, and jansson refuses an integer from 2^63.
	json_auto_t *root = json_loadb(text, size, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &error);
	if (!root)
		return explain(&error, text, size);
	if (depth_of(root) > MAX_DEPTH)
		return too_deep();
	*out = TAKE(root);
	return NULL;
}

struct error *json_parse(const char *text, size_t size, json_t **out)
{
	static const char utf8_mark[] = "\xef\xbb\xbf";
	for (const struct encoding *encoding = encodings; encoding < encodings + COUNT_OF(encodings); encoding++) {
		if (size < encoding->mark_size || memcmp(text, encoding->byte_order_mark, encoding->mark_size) != 0)
			continue;
		size_t length = 2 * size;
		SCOPED(free) char *converted = allocate(length + 1, 1);
		TRY(convert_to_utf8(encoding->name, text, size, converted, &length));
		return parse_utf8(converted, length, out);
	}
	size_t skipped = text_starts(text, utf8_mark) ? strlen(utf8_mark) : 0;
	return parse_utf8(text + skipped, size - skipped, out);
}

unsigned json_to_marks(const json_t *list)
{
	unsigned marks = 0;
	FOR_JSON_ITEMS(mark, list) {
		unsigned bit = 0;
		while (bit < MARK_COUNT &&
		       !(json_is_string(mark) && text_equal(json_string_value(mark), mark_names[bit])))
			bit++;
		marks |= bit < MARK_COUNT ? 1U << bit : MARK_APPROXIMATE; // An unknown doubt is still a doubt.
	}
	return marks;
}

struct error *json_read_count(const json_t *object, const char *key, bool optional, double *out)
{
	const json_t *value = json_object_get(object, key);
	*out = optional && json_is_absent(value) ? 0 : json_to_number(value);
	return *out >= 0 && *out < 0x1p64 ? NULL : error_new("\"%s\" is not a count", key);
}

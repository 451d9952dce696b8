#include "binary/perf_map.h"

#include "base/text.h"

#include <ctype.h>

enum { LONGEST_NAME = 1024, MOST_LINES = 1 << 20, MOST_NAME_BYTES = 128 << 20 };

// What later lines have left of one.
struct perf_map_piece {
	struct span span;
	uint64_t start; // Of the line.
	size_t name;	// An offset into the names.
};

// Returns what follows the number and its blanks, or NULL. The line ends with a newline, where this stops.
static const char *read_number(const char *text, uint64_t *out)
{
	const char *digits = text + (text[0] == '0' && text[1] == 'x' ? 2 : 0), *at = digits;
	for (*out = 0; isxdigit((unsigned char)*at) && !(*out >> 60); at++)
		*out = *out << 4 | (uint64_t)(*at <= '9' ? *at - '0' : tolower(*at) - 'a' + 10);
	const char *digits_end = at;
	while (*at == ' ' || *at == '\t')
		at++;
	return digits_end > digits && at > digits_end ? at : NULL;
}

static bool read_line(struct perf_map *map, const char *line, const char *end, struct perf_map_piece *out)
{
	uint64_t start = 0, size = 0;
	const char *rest = read_number(line, &start), *name = rest ? read_number(rest, &size) : NULL;
	while (name && end > name && isspace((unsigned char)end[-1]))
		end--;
	if (!name || end == name || start + size <= start || memchr(name, '\0', (size_t)(end - name)))
		return false;
	size_t length = LESSER((size_t)(end - name), (size_t)LONGEST_NAME);
	*out = (struct perf_map_piece){ { start, start + size }, start, arrlenu(map->names) };
	memcpy(arraddnptr(map->names, length), name, length);
	arrput(map->names, '\0');
	return true;
}

// Takes over both arrays.
static struct perf_map_piece *overlay(struct perf_map_piece *older, struct perf_map_piece *newer)
{
	struct perf_map_piece *both = NULL;
	size_t next = 0;
	FOR_EACH(piece, newer) {
		for (; next < arrlenu(older) && older[next].span.start < piece->span.end; next++) {
			struct perf_map_piece before = older[next];
			before.span.end = LESSER(before.span.end, piece->span.start);
			if (before.span.start < before.span.end)
				arrput(both, before);
			if (older[next].span.end > piece->span.end) {
				older[next].span.start = piece->span.end;
				break;
			}
		}
		arrput(both, *piece);
	}
	for (; next < arrlenu(older); next++)
		arrput(both, older[next]);
	arrfree(older);
	arrfree(newer);
	return both;
}

// By halves, as putting each line in its place would take quadratic time. `newest` has the last line first.
static struct perf_map_piece *flatten(const struct perf_map_piece *newest, size_t count)
{
	struct perf_map_piece *alone = NULL;
	if (count > 1)
		return overlay(flatten(newest + count / 2, count - count / 2), flatten(newest, count / 2));
	arrput(alone, *newest);
	return alone;
}

size_t perf_map_add(struct perf_map *map, const char *text, size_t size)
{
	SCOPED(array_free) struct perf_map_piece *newest = NULL;
	const char *last = memrchr(text, '\n', size), *end = last;
	if (last && (arrlenu(map->pieces) > MOST_LINES || arrlenu(map->names) > MOST_NAME_BYTES)) {
		perf_map_release(map);
		map->has_dropped = true;
	}
	// From the end, as an old line is wrong without the later ones.
	while (end && arrlenu(newest) < MOST_LINES) {
		const char *before = memrchr(text, '\n', (size_t)(end - text));
		struct perf_map_piece piece;
		if (read_line(map, before ? before + 1 : text, end, &piece))
			arrput(newest, piece);
		end = before;
	}
	if (end) {
		arrfree(map->pieces);
		map->has_dropped = true;
	}
	if (newest)
		map->pieces = overlay(map->pieces, flatten(newest, arrlenu(newest)));
	return last ? (size_t)(last + 1 - text) : 0;
}

const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t *start)
{
	size_t count = COUNT_UP_TO(map->pieces, address);
	if (!count || !span_holds(map->pieces[count - 1].span, address))
		return NULL;
	if (start)
		*start = map->pieces[count - 1].start;
	return map->names + map->pieces[count - 1].name;
}

void perf_map_release(struct perf_map *map)
{
	arrfree(map->pieces);
	arrfree(map->names);
}

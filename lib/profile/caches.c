#include "profile/caches.h"

#include "base/text.h"
#include "profile/json_input.h"

#include <ctype.h>

enum { LEVEL_COUNT = 3, USUAL_MOST_WAYS = 16, SHORTEST_LINE = 32, LONGEST_LINE = 256, LARGEST_CACHE = 1 << 30 };

const struct cache_model default_caches = { { 32 << 10, 8 }, { 32 << 10, 8 }, { 8 << 20, 16 }, 64 };

static const char *const level_names[LEVEL_COUNT] = { "l1i", "l1d", "ll" };
static const char size_letters[] = "KMG";

#define LEVEL(model, level) ((level) == 0 ? &(model)->l1i : (level) == 1 ? &(model)->l1d : &(model)->ll)

static char *size_text(uint64_t size)
{
	size_t unit = 0;
	for (; unit < strlen(size_letters) && size && size % 1024 == 0; size /= 1024)
		unit++;
	return text_format("%ju%.*s", (uintmax_t)size, unit > 0, &size_letters[unit ? unit - 1 : 0]);
}

// Such as 64, 48K, 8MB or 8MiB.
static bool read_size(const char *text, uint64_t *out)
{
	SCOPED(free) char *digits = text_copy_part(text, strspn(text, "0123456789"));
	const char *unit = text + strlen(digits);
	unit += strspn(unit, " ");
	const char *letter = *unit ? strchr(size_letters, toupper((unsigned char)*unit)) : NULL;
	unit += letter != NULL;
	if (!text_to_u64(digits, 10, out) || *out > UINT32_MAX ||
	    (*unit && strcasecmp(unit, "B") != 0 && (!letter || strcasecmp(unit, "iB") != 0)))
		return false;
	*out <<= letter ? 10 * (letter - size_letters + 1) : 0;
	return true;
}

static struct error *read_item(const char *item, struct cache_model *model)
{
	const char *equals = item + strcspn(item, "="), *value = equals + (*equals == '='), *colon = strchr(value, ':');
	SCOPED(free) char *name = text_trimmed(item, (size_t)(equals - item));
	SCOPED(free) char *size_part = text_trimmed(value, strcspn(value, ":"));
	SCOPED(free) char *ways_part = colon ? text_trimmed(colon + 1, strlen(colon + 1)) : NULL;
	uint64_t size = 0, ways = 0;
	bool is_valid = read_size(size_part, &size) && (!colon || text_to_u64(ways_part, 10, &ways));
	if (is_valid && !colon && !strcasecmp(name, "line")) {
		model->line = (uint32_t)LESSER(size, UINT32_MAX);
		return NULL;
	}
	for (size_t level = 0; is_valid && level < LEVEL_COUNT; level++) {
		struct cache_shape *shape = LEVEL(model, level);
		if (strcasecmp(name, level_names[level]) != 0)
			continue;
		*shape = (struct cache_shape){ size, colon ? (uint32_t)LESSER(ways, UINT32_MAX) : shape->ways };
		return NULL;
	}
	return error_hint(error_new("'%s' does not describe a cache", item),
			  "write l1i, l1d or ll=SIZE[:WAYS], or line=BYTES, as in l1d=48K:12,ll=32M:16");
}

static struct error *check_shape(const char *name, struct cache_shape shape, uint32_t line)
{
	uint64_t set_size = (uint64_t)shape.ways * line, below = set_size;
	if (!shape.ways || shape.ways > MOST_WAYS)
		return error_hint(error_new("%s cannot have %u ways", name, shape.ways), "give it 1 to %d", MOST_WAYS);
	if (shape.size > LARGEST_CACHE)
		return error_hint(error_new("%s is too large", name), "give it at most 1G");
	while (2 * below <= shape.size)
		below *= 2;
	if (below == shape.size)
		return NULL;
	SCOPED(free) char *given = size_text(shape.size);
	uint64_t lines = shape.size / line, ways = lines;
	while (ways > USUAL_MOST_WAYS && ways % 2 == 0)
		ways /= 2;
	bool keeps_size = shape.size % line == 0 && ways && ways <= MOST_WAYS;
	SCOPED(free)
	char *nearest = size_text(shape.size > below + below / 2 && below <= LARGEST_CACHE / 2 ? 2 * below : below);
	return error_hint(
		error_new(
			"%s of %s, with %u ways and lines of %u bytes, has %.10g sets, and that must be a power of two",
			name, given, shape.ways, line, (double)shape.size / (double)set_size),
		"write %s=%s:%u, for example", name, keeps_size ? given : nearest,
		keeps_size ? (unsigned)ways : shape.ways);
}

static struct error *check_model(const struct cache_model *model)
{
	if (model->line < SHORTEST_LINE || model->line > LONGEST_LINE || model->line & (model->line - 1))
		return error_hint(error_new("a line cannot have %u bytes", model->line),
				  "give a power of two from %d to %d", SHORTEST_LINE, LONGEST_LINE);
	for (size_t level = 0; level < LEVEL_COUNT; level++)
		TRY(check_shape(level_names[level], *LEVEL(model, level), model->line));
	return NULL;
}

struct error *caches_parse(const char *text, struct cache_model *model)
{
	do {
		SCOPED(free) char *item = text_trimmed(text, strcspn(text, ","));
		TRY(read_item(item, model));
		text += strcspn(text, ",");
	} while (*text++ && *text);
	return check_model(model);
}

char *caches_text(const struct cache_model *model)
{
	char *text = NULL;
	for (size_t level = 0; level < LEVEL_COUNT; level++) {
		SCOPED(free) char *size = size_text(LEVEL(model, level)->size);
		text_append(&text, "%s=%s:%u,", level_names[level], size, LEVEL(model, level)->ways);
	}
	text_append(&text, "line=%u", model->line);
	return text;
}

struct error *caches_check_alike(const struct cache_model *first, const struct cache_model *second)
{
	SCOPED(free) char *one = caches_text(first);
	SCOPED(free) char *other = caches_text(second);
	if (!first->line || !second->line || text_equal(one, other))
		return NULL;
	return error_hint(error_new("they were simulated with different caches (%s, then %s)", one, other),
			  "measure again with the same --caches");
}

json_t *json_from_caches(const struct cache_model *model)
{
	json_t *object = json_object();
	for (size_t level = 0; level < LEVEL_COUNT; level++)
		json_object_set_new(object, level_names[level],
				    json_pack("{sIsI}", "size", (json_int_t)LEVEL(model, level)->size, "ways",
					      (json_int_t)LEVEL(model, level)->ways));
	json_object_set_new(object, "line", json_integer(model->line));
	return object;
}

// 0 for what no model has.
static uint32_t size_at(const json_t *object, const char *key)
{
	double number = json_number_at(object, key);
	return number >= 0 && number <= LARGEST_CACHE ? (uint32_t)number : 0;
}

struct error *caches_read_json(const json_t *object, struct cache_model *model)
{
	if (json_is_absent(object))
		return NULL;
	model->line = size_at(object, "line");
	for (size_t level = 0; level < LEVEL_COUNT; level++) {
		const json_t *shape = json_object_get(object, level_names[level]);
		*LEVEL(model, level) = (struct cache_shape){ size_at(shape, "size"), size_at(shape, "ways") };
	}
	return failed(check_model(model)) ? error_new("\"caches\" is not a model that perforate simulates") : NULL;
}

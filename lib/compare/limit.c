#include "compare/limit.h"

#include "base/containers.h"
#include "base/text.h"

#include <math.h>

static const struct {
	const char *suffix;
	double factor;
} units[] = { { "", 1 },    { "%", 0.01 }, { "k", 1e3 },  { "K", 1e3 },	 { "M", 1e6 },
	      { "G", 1e9 }, { "ns", 1 },   { "us", 1e3 }, { "ms", 1e6 }, { "s", 1e9 } };

static struct error *malformed(const char *text, const char *why)
{
	return error_hint(error_new("cannot read the limit '%s': %s", text, why),
			  "write [REGION:]EVENT[/call|/unit|/p50|/p99|/max]>N[%%] in quotes, as in --fail-if "
			  "'parse:page-faults/call>2%%'");
}

// BASIS_TOTAL if the word is none, as an event's own name may have a slash.
static enum basis basis_called(const char *word)
{
	for (enum basis basis = 0; basis < BASIS_COUNT; basis++)
		if (*basis_suffixes[basis] && !strcasecmp(word, basis_suffixes[basis] + 1))
			return basis;
	return BASIS_TOTAL;
}

struct error *limit_parse(const char *text, struct limit *out)
{
	const char *sign = strrchr(text, '>');
	char *end;
	if (!sign)
		return malformed(text, "it has no '>', which a shell takes for itself outside quotes");
	double value = strtod(sign + 1, &end);
	SCOPED(free) char *suffix = text_trimmed(end, strlen(end));
	size_t unit = 0;
	while (unit < COUNT_OF(units) && !text_equal(suffix, units[unit].suffix))
		unit++;
	bool relative = text_equal(suffix, "%");
	if (end == sign + 1 || !isfinite(value) || unit == COUNT_OF(units) || (value < 0 && !relative))
		return malformed(text, "'>' needs a number, with %, k, M, G, ns, us, ms or s after it if you like");
	SCOPED(free) char *left = text_trimmed(text, (size_t)(sign - text));
	char *slash = strrchr(left, '/');
	SCOPED(free) char *last = slash ? text_trimmed(slash + 1, strlen(slash + 1)) : NULL;
	enum basis basis = last ? basis_called(last) : BASIS_TOTAL;
	SCOPED(free) char *subject = text_trimmed(left, basis != BASIS_TOTAL ? (size_t)(slash - left) : strlen(left));
	if (!*subject || text_ends(subject, ":"))
		return malformed(text, "it names no event");
	*out = (struct limit){ text_copy(text), TAKE(subject), basis, relative, value * units[unit].factor };
	return NULL;
}

void limits_free(struct limit *array)
{
	FOR_EACH(limit, array) {
		free(limit->text);
		free(limit->subject);
	}
	arrfree(array);
}

#include "region/shortlists.h"

#include "base/containers.h"
#include "base/text.h"

enum { FILTER_BITS = 18 };

struct key {
	const char *text;
	size_t index;
	const struct key *prefix; // The nearest earlier key that this one starts with, or NULL.
};

static int compare_keys(const void *left, const void *right)
{
	return strcmp(((const struct key *)left)->text, ((const struct key *)right)->text);
}

// Of the first SHORTEST_LISTED_KEY bytes.
static size_t filter_index(const char *text)
{
	uint32_t word;
	memcpy(&word, text, sizeof word);
	return word * UINT32_C(0x9e3779b1) >> (32 - FILTER_BITS);
}

// The first in the chain from `key` that `text` starts with.
static const struct key *first_prefix(const struct key *key, const char *text)
{
	while (key && !text_starts(text, key->text))
		key = key->prefix;
	return key;
}

// Every key that a text starts with is a prefix of the last key that is not greater than the text.
static const struct key *longest_prefix(const struct key *sorted, const char *text)
{
	size_t low = 0;
	for (size_t high = arrlenu(sorted); low < high;) {
		size_t middle = low + (high - low) / 2;
		if (strcmp(sorted[middle].text, text) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? first_prefix(&sorted[low - 1], text) : NULL;
}

uint32_t **shortlists_create(const char *const *keys, const char *const *names)
{
	uint32_t **lists = NULL;
	SCOPED(array_free) struct key *sorted = NULL;
	SCOPED(free) bool *filter = allocate(1U << FILTER_BITS, sizeof *filter);
	FOR_EACH(key, keys) {
		arrput(lists, NULL);
		if (strlen(*key) < SHORTEST_LISTED_KEY)
			continue;
		arrput(sorted, ((struct key){ .text = *key, .index = (size_t)(key - keys) }));
		filter[filter_index(*key)] = true;
	}
	SORT(sorted, compare_keys);
	FOR_EACH(key, sorted)
		key->prefix = key == sorted ? NULL : first_prefix(key - 1, key->text);
	for (uint32_t i = 0; lists && i < arrlenu(names); i++) {
		for (const char *at = names[i], *end = at + strlen(at); end - at >= SHORTEST_LISTED_KEY; at++) {
			const struct key *key = filter[filter_index(at)] ? longest_prefix(sorted, at) : NULL;
			for (; key; key = key->prefix)
				if (!lists[key->index] || arrlast(lists[key->index]) != i)
					arrput(lists[key->index], i);
		}
	}
	return lists;
}

void shortlists_free(uint32_t **lists)
{
	FOR_EACH(list, lists)
		arrfree(*list);
	arrfree(lists);
}

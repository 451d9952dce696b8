// The search for many keys at once, against strstr.
#include "unit.h"

#include "region/shortlists.h"

// Over two letters, keys are often equal to others, or begin them.
static char **random_words(unsigned short seed[3], size_t count, uint32_t longest)
{
	char **words = NULL;
	for (size_t i = 0; i < count; i++) {
		uint32_t length = random_below(seed, longest + 1);
		char *word = allocate(length + 1, 1);
		for (uint32_t j = 0; j < length; j++)
			word[j] = random_below(seed, 2) ? 'a' : '\xe9';
		arrput(words, word);
	}
	return words;
}

TEST(each_key_lists_the_names_that_hold_it)
{
	unsigned short seed[3] = { 4, 5, 6 };
	SCOPED(strings_free) char **keys = random_words(seed, 200, 10);
	SCOPED(strings_free) char **names = random_words(seed, 300, 30);
	uint32_t **lists = shortlists_create((const char *const *)keys, (const char *const *)names);
	size_t total = 0;
	assert_int_equal(arrlen(lists), arrlen(keys));
	for (char **key = keys; lists && key < keys + arrlen(keys); key++) {
		SCOPED(array_free) uint32_t *expected = NULL;
		FOR_EACH(name, names)
			if (strlen(*key) >= SHORTEST_LISTED_KEY && strstr(*name, *key))
				arrput(expected, (uint32_t)(name - names));
		assert_int_equal(arrlen(lists[key - keys]), arrlen(expected));
		assert_memory_equal(lists[key - keys], expected, arrlenu(expected) * sizeof *expected);
		total += arrlenu(expected);
	}
	assert_true(total > 1000);
	shortlists_free(lists);
}

RUN_TESTS(cmocka_unit_test(each_key_lists_the_names_that_hold_it))

// The lines of a perf map, against a plain array.
#include "binary/perf_map.h"
#include "unit.h"

TEST(each_address_has_the_last_line_that_covers_it)
{
	enum { ADDRESSES = 300, LONGEST = 40, BATCHES = 200 };
	unsigned owners[ADDRESSES + LONGEST] = { 0 }, starts[ADDRESSES + LONGEST] = { 0 }, number = 0;
	unsigned short seed[3] = { 1, 2, 3 };
	struct perf_map map = { 0 };
	for (int batch = 0; batch < BATCHES; batch++) {
		SCOPED(free) char *text = text_copy("");
		for (uint32_t lines = random_below(seed, 12); lines--;) {
			unsigned start = random_below(seed, ADDRESSES), size = random_below(seed, LONGEST);
			number++;
			text_append(&text, number % 2 ? "%x %x %u\n" : "0x%016X 0x%x %u\r\n", start, size, number);
			for (unsigned at = start; at < start + size; at++) {
				owners[at] = number;
				starts[at] = start;
			}
		}
		assert_int_equal(perf_map_add(&map, text, strlen(text)), strlen(text));
		for (size_t at = 0; at < COUNT_OF(owners); at++) {
			uint64_t start = 0;
			const char *name = perf_map_find(&map, at, &start);
			assert_int_equal(name ? strtoul(name, NULL, 10) : 0, owners[at]);
			assert_int_equal(start, starts[at]);
		}
	}
	perf_map_release(&map);
}

TEST(bad_lines_name_nothing_and_a_half_line_is_left)
{
	static const char text[] = "10 8 good name \n\n0\n0x\n10\n10 8\n10 8 \n10 8x y\n10 -1 z\n 10 8 w\n10 8 a\0b\n"
				   "10000000000000010 8 long\n10 ffffffffffffffff wraps\n10 8 half";
	struct perf_map map = { 0 };
	assert_int_equal(perf_map_add(&map, text, sizeof text - 1), sizeof text - sizeof "10 8 half");
	assert_string_equal(perf_map_find(&map, 0x10, NULL), "good name");
	assert_null(perf_map_find(&map, 0x18, NULL));
	perf_map_release(&map);
}

RUN_TESTS(cmocka_unit_test(each_address_has_the_last_line_that_covers_it),
	  cmocka_unit_test(bad_lines_name_nothing_and_a_half_line_is_left))

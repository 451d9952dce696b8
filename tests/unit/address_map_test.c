// The map of addresses, against a plain array.
#include "base/address_map.h"
#include "unit.h"

TEST(random_additions_and_removals_leave_what_an_array_has)
{
	enum { ADDRESSES = 500, CHANGES = 5000 };
	bool present[ADDRESSES] = { 0 };
	unsigned short seed[3] = { 1, 2, 3 };
	struct address_map map = { 0 };
	for (int change = 0; change < CHANGES; change++) {
		for (size_t i = 0; i < ADDRESSES; i++)
			assert_ptr_equal(address_map_get(&map, i), present[i] ? &present[i] : NULL);
		size_t address = (size_t)nrand48(seed) % ADDRESSES;
		if (present[address])
			address_map_remove(&map, address);
		else
			address_map_add(&map, address, &present[address]);
		present[address] = !present[address];
	}
	address_map_clear(&map);
	assert_null(address_map_get(&map, 0));
}

RUN_TESTS(cmocka_unit_test(random_additions_and_removals_leave_what_an_array_has))

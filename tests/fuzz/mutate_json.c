#include "fuzz.h"

#include <jansson.h>

// A member of an object or, without a key, of a list.
struct member {
	json_t *holder, *value;
	const char *key;
	size_t index;
};

static void gather(json_t *holder, struct member **members)
{
	const char *key;
	json_t *value;
	json_object_foreach(holder, key, value) {
		arrput(*members, ((struct member){ holder, value, key, 0 }));
		gather(value, members);
	}
	for (size_t i = 0; i < json_array_size(holder); i++) {
		arrput(*members, ((struct member){ holder, json_array_get(holder, i), NULL, i }));
		gather(json_array_get(holder, i), members);
	}
}

static json_t *new_value(const json_t *old, const json_t *other, unsigned short seed[3])
{
	static const double numbers[] = { 0,	1,   2,	     3,	     -1,     0.5,    5e-324,
					  1e-9, 1e9, 0x1p31, 0x1p32, 0x1p63, 1.8e19, 1.7e308 };
	static const char *const texts[] = { "",    "0x0", "0xfffffffffffffff0", "\x1b\n</script>\"&", "\u754c\u0301",
					     "time" };
	if (json_is_number(old) && pick(seed, 6))
		return json_real(numbers[pick(seed, COUNT_OF(numbers))]);
	if (json_is_string(old) && !pick(seed, 3))
		return json_string(texts[pick(seed, COUNT_OF(texts))]);
	if (json_is_string(old) && pick(seed, 2)) {
		char text[256];
		size_t length = LESSER(json_string_length(old), sizeof text);
		memcpy(text, json_string_value(old), length);
		return json_stringn_nocheck(text, LLVMFuzzerMutate((uint8_t *)text, length, sizeof text));
	}
	return pick(seed, 3) ? json_deep_copy(other) : json_null();
}

static void change_member(json_t *root, unsigned short seed[3])
{
	SCOPED(array_free) struct member *members = NULL;
	gather(root, &members);
	if (!members)
		return;
	struct member at = members[pick(seed, arrlenu(members))], other = members[pick(seed, arrlenu(members))];
	for (int tries = 0; tries < 8 && json_typeof(other.value) != json_typeof(at.value); tries++)
		other = members[pick(seed, arrlenu(members))];
	size_t way = pick(seed, 8);
	if (way == 0 && at.key)
		json_object_del(at.holder, at.key);
	else if (way == 0)
		json_array_remove(at.holder, at.index);
	else if (way == 1 && at.key)
		json_object_set_new(at.holder, other.key ? other.key : "cycles", json_deep_copy(at.value));
	else if (way == 1)
		json_array_append_new(at.holder, json_deep_copy(at.value));
	else if (at.key)
		json_object_set_new(at.holder, at.key, new_value(at.value, other.value, seed));
	else
		json_array_set_new(at.holder, at.index, new_value(at.value, other.value, seed));
}

size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned short seed[3])
{
	json_auto_t *root = pick(seed, 8) ? json_loadb((const char *)data, size, 0, NULL) : NULL;
	for (size_t changes = 1 + pick(seed, 4); root && changes; changes--)
		change_member(root, seed);
	SCOPED(free) char *text = allocate(room, 1);
	size_t length = root ? json_dumpb(root, text, room, JSON_COMPACT) : 0;
	if (!length || length > room)
		return LLVMFuzzerMutate(data, size, room);
	memcpy(data, text, length);
	return length;
}

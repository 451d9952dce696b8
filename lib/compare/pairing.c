// Regions pair by name; failing that, by what is left of the name without the parts that a rebuild changes.
#include "compare/pairing.h"

#include "base/text.h"
#include "binary/name.h"
#include "profile/groups.h"

enum { RUST_HASH_DIGITS = 16 };

// libfoo.so.3 and libfoo-2.1.so are both libfoo.so, in whatever folder.
char *library_stem(const char *path)
{
	char *stem = text_copy(path_base(path)), *end = strstr(stem, ".so");
	if (!end)
		return stem;
	char *digits = end;
	while (digits > stem && strchr("0123456789.", digits[-1]))
		digits--;
	*(digits > stem && digits < end && digits[-1] == '-' ? digits - 1 : end) = '\0';
	return stem;
}

static void drop_rust_hash(char *name)
{
	size_t length = strlen(name), tail = strlen("::h") + RUST_HASH_DIGITS;
	if (length > tail && text_starts(name + length - tail, "::h") &&
	    strspn(name + length - RUST_HASH_DIGITS, "0123456789abcdef") == RUST_HASH_DIGITS)
		name[length - tail] = '\0';
}

// Takes the folders off both ends of a range of lines.
static char *lines_stem(const char *range)
{
	const char *colon = strchr(range, ':');
	SCOPED(free) char *file = text_copy_part(range, (size_t)(colon - range));
	size_t line = 1 + strspn(colon + 1, "0123456789");
	const char *last = strrchr(range, ':');
	return text_format("%s%.*s%s", path_base(file), (int)line, colon,
			   last == colon ? colon + line + (colon[line] != '\0') : last + 1);
}

char *name_stem(const char *name)
{
	const char *at = strrchr(name, '@'), *colon = strchr(name, ':');
	SCOPED(free) char *spec = text_copy_part(name, at ? (size_t)(at - name) : strlen(name));
	SCOPED(free) char *file = at && !text_starts(at, "@GLIBC") ? library_stem(at + 1) : text_copy("");
	struct name function = { .raw = spec };
	bool is_lines = colon && (!at || colon < at) && colon[1] >= '0' && colon[1] <= '9';
	SCOPED(free) char *plain = is_lines ? lines_stem(spec) : text_copy(name_signature(&function));
	name_release(&function);
	drop_rust_hash(plain);
	return text_format("%s@%s", plain, file);
}

static void pair_by_stem(const struct profile *before, bool *taken, struct region_pair *pairs)
{
	struct region_lookup *stems = NULL; // A stem that two regions share has no value.
	sh_new_strdup(stems);
	FOR_EACH(region, before->regions) {
		SCOPED(free) char *stem = taken[region - before->regions] ? NULL : name_stem(region->name);
		struct region_result *value = stem && shgeti(stems, stem) < 0 ? region : NULL;
		if (stem)
			shput(stems, stem, value);
	}
	FOR_EACH(pair, pairs) {
		SCOPED(free) char *stem = pair->before || !shlen(stems) ? NULL : name_stem(pair->name);
		const struct region_result *region = stem ? shget(stems, stem) : NULL;
		if (!region || taken[region - before->regions])
			continue;
		taken[region - before->regions] = true;
		pair->before = region;
	}
	shfree(stems);
}

struct region_pair *pair_regions(const struct profile *before, const struct profile *after)
{
	struct region_pair *pairs = NULL;
	SCOPED(region_lookup_free) struct region_lookup *by_name = region_lookup_create(before);
	SCOPED(free) bool *taken = allocate(arrlenu(before->regions) + 1, sizeof(bool));
	FOR_EACH(region, after->regions) {
		struct region_pair pair = { .name = region->name,
					    .before = region_lookup_find(by_name, region->name),
					    .after = region };
		if (pair.before)
			taken[pair.before - before->regions] = true;
		arrput(pairs, pair);
	}
	pair_by_stem(before, taken, pairs);
	FOR_EACH(region, before->regions)
		if (!taken[region - before->regions])
			arrput(pairs, ((struct region_pair){ .name = region->name, .before = region }));
	// A spec that was not found is in the profile only to say so.
	FOR_EACH(pair, pairs) {
		bool had = pair->before && pair->before->status <= STATUS_NEVER_CALLED,
		     has = pair->after && pair->after->status <= STATUS_NEVER_CALLED;
		pair->before = had || !has ? pair->before : NULL;
		pair->after = has || !had ? pair->after : NULL;
	}
	return pairs;
}

static bool are_same(const char *a, const char *b)
{
	return a && b ? text_equal(a, b) : a == b;
}

bool pair_has_same_keys(const struct region_pair *pair)
{
	return are_same(pair->before->by, pair->after->by);
}

bool pair_has_same_units(const struct region_pair *pair)
{
	return are_same(pair->before->per, pair->after->per);
}

struct region_pair *pair_groups(const struct region_pair *pair)
{
	static const struct region_result absent;
	const struct region_result *before = pair->before ? pair->before : &absent,
				   *after = pair->after ? pair->after : &absent;
	SCOPED(region_lookup_free) struct region_lookup *old = group_lookup_create(before);
	SCOPED(region_lookup_free) struct region_lookup *new = group_lookup_create(after);
	struct region_pair *pairs = NULL;
	FOR_EACH(group, after->groups)
		arrput(pairs,
		       ((struct region_pair){
			       .name = group->name, .before = region_lookup_find(old, group->name), .after = group }));
	FOR_EACH(group, before->groups)
		if (!region_lookup_find(new, group->name))
			arrput(pairs, ((struct region_pair){ .name = group->name, .before = group }));
	return pairs;
}

bool pair_is_simulated(const struct region_pair *pair)
{
	return pair->before && pair->after && code_functions_are_simulated(pair->before->functions) &&
	       code_functions_are_simulated(pair->after->functions);
}

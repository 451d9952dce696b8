#include "compare/targets.h"

#include "profile/spelling.h"

#include <fnmatch.h>

static bool has_name(const struct region_pair *pair, const char *name)
{
	return text_equal(pair->name, name) || (pair->before && text_equal(pair->before->name, name));
}

static struct target *regions_called(const char *text, const struct region_pair *pairs)
{
	struct target *targets = NULL;
	bool exact = false;
	FOR_EACH(pair, pairs)
		exact |= text && has_name(pair, text);
	FOR_EACH(pair, pairs)
		if (!text || (exact ? has_name(pair, text) : !fnmatch(text, pair->name, 0)))
			arrput(targets,
			       ((struct target){ .region = pair, .is_named = text && text_equal(text, pair->name) }));
	return targets;
}

// As its bytes are spelled, or as a table shows it.
static bool has_key(const struct region_pair *group, const char *key)
{
	SCOPED(free) char *bytes = bytes_from_spelling(key);
	SCOPED(free) char *shown = spell_for_people(group->name);
	return text_equal(group->name, bytes) || text_equal(shown, key);
}

static void add_groups(struct target **targets, struct target target, const char *key)
{
	SCOPED(array_free) struct region_pair *groups = pair_groups(target.region);
	FOR_EACH(group, groups)
		target.has_named_key |= has_key(group, key);
	FOR_EACH(group, groups) {
		target.group = *group;
		if (target.has_named_key ? has_key(group, key) : !fnmatch(key, group->name, 0))
			arrput(*targets, target);
	}
}

// A name or a glob may end in brackets too, so a key is looked for only if the whole text matches no region.
struct target *targets_of(const char *text, const struct region_pair *pairs, const char **reason)
{
	struct target *targets = regions_called(text, pairs);
	bool has_groups = false;
	*reason = "no such region was measured";
	if (!text || !text_ends(text, "]"))
		return targets;
	for (const char *open = text; !targets && (open = strchr(open, '[')); open++) {
		SCOPED(free) char *name = text_trimmed(text, (size_t)(open - text));
		SCOPED(free) char *key = text_copy_part(open + 1, strlen(open) - strlen("[]"));
		SCOPED(array_free) struct target *regions = regions_called(*name ? name : NULL, pairs);
		FOR_EACH(region, regions) {
			const struct region_result *after = region->region->after;
			has_groups |= after && (after->by || after->groups);
			*reason = has_groups ? NO_SUCH_KEY : "the region has no groups; measure it with --by";
			add_groups(&targets, *region, key);
		}
	}
	return targets;
}

#include "profile/groups.h"

#include "profile/costs.h"

#define PARTIAL_GROUPS_NOTE "a group marked partial may have more calls among " OTHER_KEYS_NAME

struct region_lookup *group_lookup_create(const struct region_result *region)
{
	struct region_lookup *lookup = NULL;
	FOR_EACH(group, region->groups)
		shput(lookup, group->name, group);
	return lookup;
}

static bool is_others(const struct region_result *group)
{
	return text_equal(group->name, OTHER_KEYS_NAME);
}

bool region_has_other_keys(const struct region_result *region)
{
	FOR_EACH(group, region->groups)
		if (is_others(group))
			return true;
	return false;
}

void region_drop_groups(struct region_result *region)
{
	FOR_EACH(group, region->groups)
		region_result_release(group);
	arrfree(region->groups);
}

struct key_cost {
	char *key;
	double value;
};

static int compare_costs(const void *left, const void *right)
{
	const struct key_cost *a = left, *b = right;
	return a->value != b->value ? ORDER(b->value, a->value) : strcmp(a->key, b->key);
}

// An array of owned keys, the costliest first. OTHER_KEYS_NAME is the last, if it is needed.
static char **choose_keys(const struct region_result *const *regions, size_t count)
{
	struct key_cost *costs = NULL;
	SCOPED(array_free) struct key_cost *ranked = NULL;
	char **keys = NULL;
	bool has_others = false;
	for (size_t i = 0; i < count; i++) {
		has_others |= region_has_other_keys(regions[i]);
		FOR_EACH(group, regions[i]->groups) {
			double cost = shget(costs, group->name) + fmax(group->figures->total, 0);
			shput(costs, group->name, cost);
		}
	}
	for (ptrdiff_t i = 0; i < shlen(costs); i++)
		if (!text_equal(costs[i].key, OTHER_KEYS_NAME))
			arrput(ranked, costs[i]);
	shfree(costs);
	SORT(ranked, compare_costs);
	FOR_EACH(cost, ranked)
		if (arrlen(keys) < MOST_GROUPS)
			arrput(keys, text_copy(cost->key));
	if (has_others || arrlen(ranked) > MOST_GROUPS)
		arrput(keys, text_copy(OTHER_KEYS_NAME));
	return keys;
}

// Replaces the region's groups with empty ones for `keys`, and returns the old in a region that has nothing else.
static struct region_result start_afresh(struct region_result *region, char *const *keys)
{
	struct region_result former = { .groups = TAKE(region->groups) };
	FOR_EACH(key, keys)
		region_add_group(region, *key);
	return former;
}

static void mark_partial(struct region_result *region, struct region_result *group)
{
	FOR_EACH(figure, group->figures)
		figure->marks |= MARK_PARTIAL;
	strings_add_once(&region->notes, PARTIAL_GROUPS_NOTE);
}

// `into` has groups for the keys that choose_keys gave.
static void add_groups(struct region_result *into, const struct region_result *from, const ptrdiff_t *sources)
{
	SCOPED(region_lookup_free) struct region_lookup *kept = group_lookup_create(into);
	SCOPED(region_lookup_free) struct region_lookup *added = group_lookup_create(from);
	FOR_EACH(group, from->groups) {
		struct region_result *sum = region_lookup_find(kept, group->name);
		costs_add(sum ? sum : region_lookup_find(kept, OTHER_KEYS_NAME), group, sources);
	}
	if (!region_has_other_keys(from))
		return;
	FOR_EACH(group, into->groups)
		if (!region_lookup_find(added, group->name))
			mark_partial(into, group);
}

void groups_merge(struct region_result *into, const struct region_result *from, const ptrdiff_t *sources)
{
	SCOPED(strings_free) char **keys = choose_keys((const struct region_result *const[]){ into, from }, 2);
	struct region_result former = start_afresh(into, keys);
	add_groups(into, &former, NULL);
	add_groups(into, from, sources);
	region_drop_groups(&former);
}

// It has zeroes for all that its region has measured.
static void make_idle(struct region_result *group, const struct region_result *region)
{
	group->status = STATUS_MEASURED;
	group->calls = group->outermost = 0;
	group->units = 0 * region->units;
	group->calls_without_units = 0 * region->calls_without_units;
	group->off_cpu.blocked = group->off_cpu.preempted = 0 * region->off_cpu.blocked;
	for (size_t i = 0; i < arrlenu(group->figures); i++) {
		group->figures[i].total = group->figures[i].self = 0 * region->figures[i].total;
		group->figures[i].marks |= region->figures[i].marks;
	}
}

void groups_align(struct region_result **regions)
{
	SCOPED(strings_free) char **keys = choose_keys((const struct region_result *const *)regions, arrlenu(regions));
	FOR_EACH(region, regions) {
		struct region_result former = start_afresh(*region, keys);
		add_groups(*region, &former, NULL);
		region_drop_groups(&former);
		FOR_EACH(group, (*region)->groups)
			if (group->status != STATUS_MEASURED)
				make_idle(group, *region);
	}
}

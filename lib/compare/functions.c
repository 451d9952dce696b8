// Which functions explain a region's change. They are paired in rounds, each by a weaker likeness than the last.
#include "compare/functions.h"

#include "base/text.h"

enum { OPENING_INSTRUCTIONS = 12 };

struct entry {
	const struct code_function *function;
	const char *build_id; // Or NULL.
	int side;	      // 0 is the old one.
	bool is_settled;
};

// What stays of the code when it moves: how long each instruction is, and how control leaves each block.
static uintmax_t shape_of(const struct code_function *function, size_t most)
{
	static const uint64_t fnv_prime = 0x100000001b3;
	uint64_t hash = 1;
	FOR_EACH(block, function->blocks) {
		FOR_EACH(instruction, block->instructions) {
			if (!most--)
				return hash;
			bool is_last = instruction == &arrlast(block->instructions);
			hash = (hash ^ (instruction->size | (is_last ? (unsigned)block->end << 4 : 0))) * fnv_prime;
		}
	}
	return hash;
}

// The two builds of a program need not have one name.
static char *file_stem(const struct code_function *function)
{
	if (!function->file)
		return text_copy("/");
	return strstr(path_base(function->file), ".so") ? library_stem(function->file) : text_copy("");
}

enum likeness {
	BY_NAME_AND_FILE,
	BY_NAME,
	LONE_NAME, // What is left of those with names is new, or has vanished.
	BY_BUILD_AND_ADDRESS,
	BY_SHAPE_AND_COUNTS,
	BY_SHAPE,
	BY_COUNTS,
	BY_OPENING,
	BY_FILE, // What is left of those without is summed, as there is no telling which is which.
	LONE_ADDRESS,
};

// NULL if the function takes no part in the round.
static char *key_of(const struct entry *entry, enum likeness likeness)
{
	const struct code_function *function = entry->function;
	if (entry->is_settled || code_function_is_nameless(function) != (likeness > LONE_NAME))
		return NULL;
	if (likeness == BY_BUILD_AND_ADDRESS)
		return entry->build_id ? text_format("%jx %s", (uintmax_t)function->address, entry->build_id) : NULL;
	char *key = likeness <= LONE_NAME ? name_stem(function->name) : NULL;
	SCOPED(free) char *file = likeness == BY_NAME ? NULL : file_stem(function);
	text_append(&key, "\n%s", file ? file : "");
	if (likeness == BY_SHAPE_AND_COUNTS || likeness == BY_SHAPE || likeness == BY_OPENING)
		text_append(&key, " %jx", shape_of(function, likeness == BY_OPENING ? OPENING_INSTRUCTIONS : SIZE_MAX));
	if (likeness == BY_SHAPE_AND_COUNTS || likeness == BY_COUNTS)
		text_append(&key, " %.0f %.0f %.0f", function->instructions, function->branches, function->rep_steps);
	if (likeness == LONE_ADDRESS)
		text_append(&key, " %s", function->name);
	return key;
}

// The functions that are alike, such as the clones of one.
struct group {
	char *key;
	struct function_change value;
	size_t counts[2];
};

static void join(struct group *group, const struct entry *entry)
{
	const struct code_function **first = entry->side ? &group->value.after : &group->value.before;
	if (!group->counts[entry->side]++)
		*first = entry->function;
	for (enum code_event work = 0; work < CODE_EVENT_COUNT; work++)
		group->value.counts[work][entry->side] += code_function_count(entry->function, work);
}

static bool is_match(const struct group *group, enum likeness likeness)
{
	if (likeness == LONE_NAME || likeness == LONE_ADDRESS)
		return true;
	if (likeness <= BY_NAME || likeness == BY_FILE)
		return group->counts[0] && group->counts[1];
	return group->counts[0] == group->counts[1] &&
	       (group->counts[0] == 1 || likeness == BY_SHAPE_AND_COUNTS || likeness == BY_COUNTS);
}

static char *group_name(const struct group *group, enum likeness likeness)
{
	const struct code_function *function = group->value.after ? group->value.after : group->value.before;
	if (likeness != BY_FILE || group->counts[0] + group->counts[1] == 2)
		return text_copy(function->name);
	return text_format("(others without names in %s)", function->file ? path_base(function->file) : "no file");
}

static void pair_round(struct entry *entries, enum likeness likeness, struct function_change **changes)
{
	struct group *groups = NULL;
	SCOPED(array_free) ptrdiff_t *places = NULL;
	sh_new_arena(groups);
	FOR_EACH(entry, entries) {
		SCOPED(free) char *key = key_of(entry, likeness);
		ptrdiff_t place = key ? shgeti(groups, key) : -1;
		if (key && place < 0) {
			place = shputi(groups, key, (struct function_change){ 0 });
			groups[place].counts[0] = groups[place].counts[1] = 0;
		}
		if (key)
			join(&groups[place], entry);
		arrput(places, place);
	}
	for (size_t i = 0; i < arrlenu(places); i++)
		entries[i].is_settled |= places[i] >= 0 && is_match(&groups[places[i]], likeness);
	for (struct group *group = groups; group < groups + shlen(groups); group++) {
		if (!is_match(group, likeness))
			continue;
		group->value.name = group_name(group, likeness);
		arrput(*changes, group->value);
	}
	shfree(groups);
}

static void add_entries(struct entry **entries, const struct profile *profile, const struct region_result *region,
			int side)
{
	FOR_EACH(function, region->functions) {
		const struct profile_file *file =
			code_function_is_nameless(function) ? profile_find_file(profile, function->file) : NULL;
		arrput(*entries, ((struct entry){ function, file ? file->build_id : NULL, side, false }));
	}
}

struct function_change *pair_functions(const struct profile *before, const struct profile *after,
				       const struct region_pair *pair)
{
	SCOPED(array_free) struct entry *entries = NULL;
	struct function_change *changes = NULL;
	if (!pair->before->functions || !pair->after->functions)
		return NULL;
	add_entries(&entries, before, pair->before, 0);
	add_entries(&entries, after, pair->after, 1);
	for (enum likeness likeness = 0; likeness <= LONE_ADDRESS; likeness++)
		pair_round(entries, likeness, &changes);
	return changes;
}

void function_changes_free(struct function_change *array)
{
	FOR_EACH(change, array)
		free(change->name);
	arrfree(array);
}

static int compare_growth(const void *left, const void *right)
{
	const struct growth *a = left, *b = right;
	if (fabs(a->amount) != fabs(b->amount))
		return ORDER(fabs(b->amount), fabs(a->amount));
	return a->amount != b->amount ? ORDER(b->amount, a->amount) : strcmp(a->function->name, b->function->name);
}

struct growth *growth_of(const struct region_pair *pair, enum code_event work, bool per_call)
{
	struct growth *all = NULL;
	FOR_EACH(function, pair->functions) {
		double amount = function->counts[work][1] / (per_call ? pair->after->calls : 1) -
				function->counts[work][0] / (per_call ? pair->before->calls : 1);
		if (amount != 0 && isfinite(amount))
			arrput(all, ((struct growth){ function, amount }));
	}
	SORT(all, compare_growth);
	return all;
}

// Which functions explain a region's change. They are paired in rounds, each by a weaker likeness than the last.
#include "compare/functions.h"

#include "base/text.h"

enum { OPENING_INSTRUCTIONS = 12 };

struct entry {
	const struct code_function *function;
	const char *build_id; // Or NULL.
	int side;	      // 0 is the old one.
	bool is_settled;
	size_t change; // Once it is settled: where it went.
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
	size_t change; // Its place among the changes, if it is a match.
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

static char *group_name(const struct group *group)
{
	const struct code_function *function = group->value.after ? group->value.after : group->value.before;
	if (!group->value.is_sum)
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
	for (struct group *group = groups; group < groups + shlen(groups); group++) {
		if (!is_match(group, likeness))
			continue;
		group->value.is_sum = likeness == BY_FILE && group->counts[0] + group->counts[1] > 2;
		group->value.name = group_name(group);
		group->value.file = file_stem(group->value.after ? group->value.after : group->value.before);
		group->change = arrlenu(*changes);
		arrput(*changes, group->value);
	}
	for (size_t i = 0; i < arrlenu(places); i++) {
		if (places[i] < 0 || !is_match(&groups[places[i]], likeness))
			continue;
		entries[i].is_settled = true;
		entries[i].change = groups[places[i]].change;
	}
	shfree(groups);
}

static void add_entries(struct entry **entries, const struct profile *profile, const struct region_result *region,
			int side)
{
	FOR_EACH(function, region->functions) {
		const struct profile_file *file =
			code_function_is_nameless(function) ? profile_find_file(profile, function->file) : NULL;
		arrput(*entries, ((struct entry){ function, file ? file->build_id : NULL, side, false, 0 }));
	}
}

static struct call_change *call_from(struct function_change *callee, size_t caller)
{
	FOR_EACH(call, callee->callers)
		if (call->function == caller)
			return call;
	arrput(callee->callers, ((struct call_change){ .function = caller }));
	return &arrlast(callee->callers);
}

// `side_entries` are those of the entry's side, in the order of its functions.
static void add_calls(struct function_change *changes, const struct entry *entry, const struct entry *side_entries)
{
	struct function_change *change = &changes[entry->change];
	change->calls[entry->side] += entry->function->calls;
	change->inclusive[entry->side] += entry->function->inclusive;
	FOR_EACH(caller, entry->function->callers) {
		size_t from = side_entries[caller->function].change;
		// The cost of a call from one clone to another is in the first already.
		double within =
			from == entry->change && side_entries + caller->function != entry ? caller->inclusive : 0;
		struct call_change *call = call_from(change, from);
		call->calls[entry->side] += caller->calls;
		call->inclusive[entry->side] += caller->inclusive - within;
		change->inclusive[entry->side] -= within;
	}
}

static void pair_calls(struct function_change *changes, const struct entry *entries, const struct region_pair *pair)
{
	if (!code_functions_have_graph(pair->before->functions) || !code_functions_have_graph(pair->after->functions)) {
		FOR_EACH(change, changes)
			change->calls[0] = change->calls[1] = change->inclusive[0] = change->inclusive[1] = NAN;
		return;
	}
	for (size_t i = 0; changes && i < arrlenu(entries); i++)
		add_calls(changes, &entries[i], entries + (entries[i].side ? arrlen(pair->before->functions) : 0));
	FOR_EACH(change, changes) {
		if (change->is_sum)
			change->inclusive[0] = change->inclusive[1] = NAN;
		FOR_EACH(call, change->callers) {
			arrput(changes[call->function].callees, *call);
			arrlast(changes[call->function].callees).function = (size_t)(change - changes);
		}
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
	pair_calls(changes, entries, pair);
	return changes;
}

void function_changes_free(struct function_change *array)
{
	FOR_EACH(change, array) {
		free(change->name);
		free(change->file);
		arrfree(change->callers);
		arrfree(change->callees);
	}
	arrfree(array);
}

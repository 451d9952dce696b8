#include "region/window_plan.h"

#include "arch/stub.h"
#include "base/containers.h"
#include "region/window_search.h"

// The groups, as a disjoint-set forest over the chosen instructions. The root of each is its first.
struct grouping {
	const struct chosen_insn *chosen; // array
	uint32_t *parents;
};

static uint32_t root_of(struct grouping grouping, size_t index)
{
	uint32_t *parents = grouping.parents, at = (uint32_t)index;
	for (; parents[at] != at; at = parents[at])
		parents[at] = parents[parents[at]];
	return at;
}

static void join(struct grouping grouping, size_t a, size_t b)
{
	uint32_t first = root_of(grouping, a), second = root_of(grouping, b);
	grouping.parents[GREATER(first, second)] = LESSER(first, second);
}

static uint64_t end_of(const struct chosen_insn *chosen)
{
	return chosen->insn.address + chosen->insn.size;
}

// The index of the chosen instruction that a jump or branch leads to, or -1.
static ptrdiff_t target_of(const struct chosen_insn *chosen, size_t index)
{
	const struct insn *insn = &chosen[index].insn;
	size_t count = insn->flow == FLOW_JUMP || (insn->flow == FLOW_BRANCH && arch_can_fall_through(insn))
			       ? COUNT_UP_TO(chosen, insn->target)
			       : 0;
	return count && chosen[count - 1].insn.address == insn->target ? (ptrdiff_t)count - 1 : -1;
}

// Whether the next instruction is adjacent, and can be run on into.
static bool precedes_next(const struct chosen_insn *chosen, size_t index)
{
	return index + 1 < arrlenu(chosen) && end_of(&chosen[index]) == chosen[index + 1].insn.address &&
	       arch_can_fall_through(&chosen[index].insn);
}

static void join_dependents(struct grouping grouping, size_t index)
{
	const struct chosen_insn *chosen = grouping.chosen, *own = &chosen[index];
	ptrdiff_t target = target_of(chosen, index);
	if (target >= 0 && !chosen[target].has_jump)
		join(grouping, index, (size_t)target);
	if (precedes_next(chosen, index) && !own[1].has_jump)
		join(grouping, index, index + 1);
	// A jump goes with the instructions that it overwrites.
	uint64_t jump_end = own->insn.address + (own->trampoline ? SHORT_JUMP_SIZE : JUMP_SIZE);
	for (size_t i = index + 1; own->has_jump && i < arrlenu(chosen) && chosen[i].insn.address < jump_end; i++)
		join(grouping, index, i);
	size_t count = own->trampoline ? COUNT_UP_TO(chosen, own->trampoline + JUMP_SIZE - 1) : 0;
	for (; count && end_of(&chosen[count - 1]) > own->trampoline; count--)
		join(grouping, index, count - 1);
}

// Where a group's lists begin in the plan's, and how much of them is filled.
struct extent {
	uint32_t first_insn, insn_count, first_jump, jump_count;
};

void window_plan_init(struct window_plan *plan, struct code_map_cache *maps, const struct window_request *request)
{
	*plan = (struct window_plan){ 0 };
	SCOPED(array_free) struct chosen_insn *chosen = window_search(maps, request, &plan->refusals);
	size_t count = arrlenu(chosen);
	if (!count)
		return;
	SCOPED(free) uint32_t *parents = allocate(count, sizeof *parents);
	SCOPED(free) uint32_t *ranks = allocate(count, sizeof *ranks);		// Within the group.
	SCOPED(free) struct extent *extents = allocate(count, sizeof *extents); // By root.
	struct grouping grouping = { chosen, parents };
	for (uint32_t i = 0; i < count; i++)
		parents[i] = i;
	for (size_t i = 0; i < count; i++)
		join_dependents(grouping, i);
	size_t jump_count = 0;
	for (size_t i = 0; i < count; i++) {
		struct extent *extent = &extents[root_of(grouping, i)];
		ranks[i] = extent->insn_count++;
		extent->jump_count += chosen[i].has_jump;
		jump_count += chosen[i].has_jump;
	}

	arrsetlen(plan->insns, count);
	arrsetlen(plan->jumps, jump_count);
	struct extent next = { 0 };
	for (size_t i = 0; i < count; i++) {
		uint32_t root = root_of(grouping, i);
		struct extent *extent = &extents[root];
		if (root == i) {
			arrput(plan->groups,
			       ((struct window_group){ plan->insns + next.first_insn, plan->jumps + next.first_jump,
						       extent->insn_count, extent->jump_count }));
			struct extent own = next;
			next.first_insn += extent->insn_count;
			next.first_jump += extent->jump_count;
			*extent = own;
		}
		// Within a group, nothing need go back through the original code.
		ptrdiff_t target = request->shapes == WINDOWS_ANY ? target_of(chosen, i) : -1;
		bool has_copy = target >= 0 && root_of(grouping, (size_t)target) == root;
		plan->insns[extent->first_insn + ranks[i]] = (struct window_insn){
			.insn = chosen[i].insn,
			.target_index = has_copy ? (int32_t)ranks[target] : TARGET_IS_ORIGINAL,
			.falls_to_next = precedes_next(chosen, i) && root_of(grouping, i + 1) == root,
		};
		if (chosen[i].has_jump)
			plan->jumps[extent->first_jump + extent->jump_count++] =
				(struct window_jump){ chosen[i].insn.address, chosen[i].trampoline, ranks[i] };
	}
}

void window_plan_release(struct window_plan *plan)
{
	arrfree(plan->groups);
	arrfree(plan->refusals);
	arrfree(plan->insns);
	arrfree(plan->jumps);
}

// A function that both builds have makes a family with the functions below it, in its file, that only one build has.
// Gains and losses within a family cancel. So do a family's and those of another callee in the file, as far as a change
// in the number of calls explains the callee's. A callee that costs more for each call is never excused.
#include "compare/moves.h"

#include "base/text.h"

#define NO_HEAD SIZE_MAX // Of the family where the region begins.

struct member {
	size_t function;
	double calls;  // How many more the family makes of it.
	bool is_other; // Both builds have it, and it is not the head.
};

struct search {
	const struct function_change *functions;
	const double *divisors;
	enum code_event work;
	double *moves;		// By function.
	size_t *places;		// By function: 1 + its place among the members, or 0.
	struct member *members; // array
	size_t head;
};

static double difference(const struct search *search, const double counts[2])
{
	return counts[1] / search->divisors[1] - counts[0] / search->divisors[0];
}

static void add_member(struct search *search, size_t index, double calls)
{
	const struct function_change *function = &search->functions[index];
	if (function->is_sum || code_function_is_stub(function->after ? function->after : function->before) ||
	    (search->head != NO_HEAD && !text_equal(function->file, search->functions[search->head].file)))
		return;
	if (!search->places[index]) {
		arrput(search->members,
		       ((struct member){ index, 0, index != search->head && function->before && function->after }));
		search->places[index] = arrlenu(search->members);
	}
	if (search->members)
		search->members[search->places[index] - 1].calls += calls;
}

// How much of its gain, or with a negative sign its loss, may have moved within this family.
static double offer_of(const struct search *search, const struct member *member, double sign)
{
	const struct function_change *function = &search->functions[member->function];
	const double *counts = function->counts[search->work];
	double left = sign * (difference(search, counts) - search->moves[member->function]);
	size_t side = sign > 0;
	if (member->function != search->head && function->calls[side] > 0)
		left = fmin(left, sign * member->calls * counts[side] / function->calls[side]);
	return fmax(left, 0);
}

static void cancel(struct search *search, bool others_gain, bool others_lose)
{
	double gains = 0, losses = 0;
	FOR_EACH(member, search->members) {
		gains += member->is_other == others_gain ? offer_of(search, member, 1) : 0;
		losses += member->is_other == others_lose ? offer_of(search, member, -1) : 0;
	}
	double moved = fmin(gains, losses);
	if (moved <= fmax(gains, losses) / 100) // So small a match is chance.
		return;
	for (size_t i = 0; i < arrlenu(search->members); i++) {
		const struct member *member = &search->members[i];
		double gain = member->is_other == others_gain ? offer_of(search, member, 1) : 0;
		double loss = member->is_other == others_lose ? offer_of(search, member, -1) : 0;
		search->moves[member->function] += gain * (moved / gains) - loss * (moved / losses);
	}
}

// The first members have been added. Leaves none.
static void settle_family(struct search *search)
{
	for (size_t i = 0; i < arrlenu(search->members); i++) {
		if (search->members[i].is_other)
			continue;
		const struct function_change *function = &search->functions[search->members[i].function];
		FOR_EACH(call, function->callees)
			add_member(search, call->function, difference(search, call->calls));
	}
	cancel(search, false, false);
	cancel(search, false, true);
	cancel(search, true, false);
	FOR_EACH(member, search->members)
		search->places[member->function] = 0;
	CLEAR(search->members);
}

// The functions that ran where no call of them was seen to begin.
static void add_outermost(struct search *search)
{
	FOR_EACH(function, search->functions) {
		double calls[2] = { function->calls[0], function->calls[1] };
		double uncalled = function->inclusive[0] + function->inclusive[1];
		FOR_EACH(call, function->callers) {
			calls[0] -= call->calls[0];
			calls[1] -= call->calls[1];
			uncalled -= call->inclusive[0] + call->inclusive[1];
		}
		if (uncalled > 0)
			add_member(search, (size_t)(function - search->functions), difference(search, calls));
	}
}

double *moves_between(const struct function_change *functions, enum code_event work, const double divisors[2])
{
	size_t count = arrlenu(functions);
	SCOPED(free) size_t *places = allocate(count, sizeof *places);
	struct search search = { functions, divisors, work, allocate(count, sizeof(double)), places, NULL, 0 };
	for (; search.head < count; search.head++) {
		const struct function_change *head = &functions[search.head];
		if (!head->before || !head->after || !head->callees)
			continue;
		add_member(&search, search.head, 0);
		settle_family(&search);
	}
	search.head = NO_HEAD;
	add_outermost(&search);
	settle_family(&search);
	arrfree(search.members);
	return search.moves;
}

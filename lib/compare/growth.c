#include "compare/growth.h"

#include "compare/moves.h"

static int compare_growth(const void *left, const void *right)
{
	const struct growth *a = left, *b = right;
	if (fabs(a->amount) != fabs(b->amount))
		return ORDER(fabs(b->amount), fabs(a->amount));
	if (a->amount != b->amount)
		return ORDER(b->amount, a->amount);
	return fabs(a->moved) != fabs(b->moved) ? ORDER(fabs(b->moved), fabs(a->moved))
						: strcmp(a->function->name, b->function->name);
}

static double divisor_of(const struct region_result *region, enum basis basis)
{
	return basis == BASIS_PER_CALL ? region->calls : basis == BASIS_PER_UNIT ? region->units : 1;
}

struct growth *growth_of(const struct region_pair *pair, enum code_event work, enum basis basis)
{
	static const double rounding = 1e-13;
	struct growth *all = NULL;
	if (!pair->functions || (work >= CODE_FIRST_SIMULATED && !pair_is_simulated(pair)))
		return NULL;
	const double divisors[2] = { divisor_of(pair->before, basis), divisor_of(pair->after, basis) };
	if (!(divisors[0] > 0 && divisors[1] > 0))
		return NULL;
	SCOPED(free) double *moves = moves_between(pair->functions, work, divisors);
	FOR_EACH(function, pair->functions) {
		double old = function->counts[work][0] / divisors[0], new = function->counts[work][1] / divisors[1];
		double moved = moves[function - pair->functions];
		moved = basis == BASIS_TOTAL ? rint(moved) : moved;
		double amount = fabs(new - old - moved) > rounding * fabs(moved) ? new - old - moved : 0;
		if (new != old)
			arrput(all, ((struct growth){ function, { old, new }, moved, amount }));
	}
	SORT(all, compare_growth);
	return all;
}

static bool is_on_path(const struct function_change *const *path, const struct function_change *function)
{
	for (size_t i = 0; i < arrlenu(path); i++)
		if (path[i] == function)
			return true;
	return false;
}

const struct function_change **growth_path(const struct region_pair *pair, const struct function_change *function,
					   enum basis basis, size_t most)
{
	const struct function_change **path = NULL;
	double scale = divisor_of(pair->after, basis) / divisor_of(pair->before, basis);
	for (const struct function_change *at = function; arrlenu(path) < most;) {
		const struct call_change *best = NULL;
		double best_growth = 0;
		FOR_EACH(call, at->callers) {
			const struct function_change *caller = &pair->functions[call->function];
			double growth = fmax(0, call->inclusive[1] - scale * call->inclusive[0]);
			// A call that costs nothing is a recursive one, and leads no further out.
			if (!(call->inclusive[1] > 0) || caller == function || is_on_path(path, caller))
				continue;
			// Misses can grow where no instructions do. The costliest caller is the lead then.
			if (!best || growth > best_growth ||
			    (growth == best_growth && call->inclusive[1] > best->inclusive[1])) {
				best = call;
				best_growth = growth;
			}
		}
		if (!best)
			break;
		at = &pair->functions[best->function];
		arrput(path, at);
	}
	return path;
}

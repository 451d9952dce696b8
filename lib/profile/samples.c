#include "profile/samples.h"

#include "base/text.h"

#include <math.h>

static void release_lists(struct samples *samples)
{
	FOR_EACH(function, samples->functions) {
		free(function->name);
		free(function->file);
	}
	FOR_EACH(stack, samples->stacks)
		arrfree(stack->frames);
	arrfree(samples->functions);
	arrfree(samples->stacks);
}

void samples_destroy(struct samples *samples)
{
	if (!samples)
		return;
	release_lists(samples);
	strings_free(samples->regions);
	free(samples->method);
	free(samples);
}

static int compare_names(const struct sampled_function *a, const struct sampled_function *b)
{
	int order = strcmp(a->name, b->name);
	return order ? order : strcmp(a->file ? a->file : "", b->file ? b->file : "");
}

static int compare_by_name(const void *left, const void *right)
{
	return compare_names(*(struct sampled_function *const *)left, *(struct sampled_function *const *)right);
}

static int compare_by_self(const void *left, const void *right)
{
	const struct sampled_function *a = *(struct sampled_function *const *)left,
				      *b = *(struct sampled_function *const *)right;
	return a->self != b->self     ? ORDER(b->self, a->self)
	       : a->total != b->total ? ORDER(b->total, a->total)
				      : compare_names(a, b);
}

// Those that compare equal become one.
static void sort_functions(struct samples *samples, int (*compare)(const void *, const void *))
{
	SCOPED(array_free) struct sampled_function *former = TAKE(samples->functions);
	SCOPED(array_free) struct sampled_function **order = NULL;
	SCOPED(free) uint32_t *places = allocate(arrlenu(former) + 1, sizeof *places);
	FOR_EACH(function, former)
		arrput(order, function);
	SORT(order, compare);
	FOR_EACH(function, order) {
		const struct sampled_function *last = samples->functions ? &arrlast(samples->functions) : NULL;
		if (last && !compare(&last, function)) {
			free((*function)->name);
			free((*function)->file);
		} else {
			arrput(samples->functions, **function);
		}
		places[*function - former] = (uint32_t)arrlen(samples->functions) - 1;
	}
	FOR_EACH(stack, samples->stacks)
		FOR_EACH(frame, stack->frames)
			*frame = places[*frame];
}

static int compare_stacks(const void *left, const void *right)
{
	const uint32_t *a = ((const struct sampled_stack *)left)->frames,
		       *b = ((const struct sampled_stack *)right)->frames;
	for (size_t i = 0; i < arrlenu(a) && i < arrlenu(b); i++)
		if (a[i] != b[i])
			return ORDER(a[i], b[i]);
	return ORDER(arrlen(a), arrlen(b));
}

static void join_equal_stacks(struct samples *samples)
{
	SCOPED(array_free) struct sampled_stack *former = TAKE(samples->stacks);
	SORT(former, compare_stacks);
	FOR_EACH(stack, former) {
		if (samples->stacks && !compare_stacks(&arrlast(samples->stacks), stack)) {
			arrlast(samples->stacks).count += stack->count;
			arrfree(stack->frames);
		} else {
			arrput(samples->stacks, *stack);
		}
	}
}

static void sum_stacks(struct samples *samples)
{
	// A recursive function is on a stack many times, and has its samples once.
	SCOPED(free) const struct sampled_stack **seen_in = allocate(arrlenu(samples->functions) + 1, sizeof *seen_in);
	samples->count = 0;
	if (!samples->functions)
		return;
	FOR_EACH(function, samples->functions)
		function->self = function->total = 0;
	FOR_EACH(stack, samples->stacks) {
		samples->count += stack->count;
		FOR_EACH(frame, stack->frames) {
			samples->functions[*frame].self += frame == &arrlast(stack->frames) ? stack->count : 0;
			samples->functions[*frame].total += seen_in[*frame] == stack ? 0 : stack->count;
			seen_in[*frame] = stack;
		}
	}
}

void samples_settle(struct samples *samples)
{
	sort_functions(samples, compare_by_name);
	sum_stacks(samples);
	sort_functions(samples, compare_by_self);
	join_equal_stacks(samples);
}

double samples_error(const struct samples *samples, double count)
{
	// Agresti and Coull's interval, which does not shrink to nothing at a share of 0 or 1.
	double z = 1.96, trials = samples->count + z * z, share = (count + z * z / 2) / trials;
	return z * sqrt(share * (1 - share) / trials);
}

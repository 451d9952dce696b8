#include "scheduler.h"

#include "base/containers.h"
#include "user_page.h"

enum { MOST_CLAIMS = 64 };

// The events that want the counters of one CPU.
struct claims {
	size_t count;
	uint64_t allowed[MOST_CLAIMS];
	unsigned given[MOST_CLAIMS];
};

static void claim(struct claims *claims, uint64_t allowed)
{
	if (claims->count < MOST_CLAIMS) // So many do not fit anyway.
		claims->allowed[claims->count++] = allowed;
}

static void claim_for_group(struct claims *claims, const struct simulated_group *group)
{
	FOR_EACH(event, group->events)
		claim(claims, (*event)->behaviour.counters);
}

// Those with the least choice go first. Each takes a fixed counter if it can, and otherwise the lowest that is free.
static bool assign(struct claims *claims)
{
	uint64_t used = 0;
	size_t done = 0;
	for (int choices = 0; done < claims->count; choices++) {
		for (size_t i = 0; i < claims->count; i++) {
			uint64_t open = claims->allowed[i] & ~used;
			if (__builtin_popcountll(claims->allowed[i]) != choices)
				continue;
			if (!open)
				return false;
			claims->given[i] = (unsigned)__builtin_ctzll(open & ~GENERAL ? open & ~GENERAL : open);
			used |= UINT64_C(1) << claims->given[i];
			done++;
		}
	}
	return true;
}

bool scheduler_accepts(const struct simulated_group *group, const struct behaviour *newcomer)
{
	struct claims claims = { 0 };
	claim_for_group(&claims, group);
	claim(&claims, newcomer->counters);
	return group->kind == newcomer->kind && assign(&claims);
}

void scheduler_take_off(struct context *context)
{
	FOR_EACH(group, context->groups) {
		if ((*group)->state == GROUP_ACTIVE) {
			(*group)->state = GROUP_INACTIVE;
			user_page_update(*group);
		}
	}
}

// The pages of a group for another kind of core are not touched, and their times grow stale.
static bool competes(const struct simulated_group *group, bool is_pinned)
{
	return group->state >= GROUP_INACTIVE && group->kind == group->context->kind && group->is_pinned == is_pinned;
}

// Once a group has failed, no other is tried, though it might fit. A pinned one that fails is never tried again.
static void admit(struct context *context, bool is_pinned, struct claims *claims)
{
	bool has_room = !machine()->is_busy;
	FOR_EACH(group, context->groups) {
		if (!competes(*group, is_pinned))
			continue;
		struct claims with_it = *claims;
		claim_for_group(&with_it, *group);
		has_room = has_room && assign(&with_it);
		if (has_room)
			*claims = with_it;
		(*group)->state = has_room ? GROUP_ACTIVE : is_pinned ? GROUP_ERROR : GROUP_INACTIVE;
	}
}

// Returns the counters that are left over.
static const unsigned *start(struct context *context, bool is_pinned, const unsigned *counters)
{
	FOR_EACH(group, context->groups) {
		if (!competes(*group, is_pinned))
			continue;
		if ((*group)->state == GROUP_ACTIVE)
			FOR_EACH(event, (*group)->events)
				user_page_start_counter(*event, *counters++);
		user_page_update(*group);
	}
	return counters;
}

void scheduler_put_on(struct context *context)
{
	struct claims claims = { 0 };
	if (context->is_stopped)
		return;
	if (machine()->watchdog)
		claim(&claims, machine_watchdog_counters(context->kind));
	admit(context, true, &claims);
	admit(context, false, &claims);
	start(context, false, start(context, true, claims.given + machine()->watchdog));
}

void scheduler_rotate(struct context *context)
{
	size_t first = 0;
	bool is_needed = false;
	for (size_t i = arrlenu(context->groups); i--;) {
		if (competes(context->groups[i], false)) {
			first = i;
			is_needed |= context->groups[i]->state == GROUP_INACTIVE;
		}
	}
	if (!is_needed || context->is_stopped)
		return;
	scheduler_take_off(context);
	struct simulated_group *group = context->groups[first];
	arrdel(context->groups, first);
	arrput(context->groups, group);
	scheduler_put_on(context);
}

size_t scheduler_flexible_groups(const struct context *context)
{
	size_t count = 0;
	FOR_EACH(group, context->groups)
		count += (*group)->state >= GROUP_INACTIVE && !(*group)->is_pinned && !(*group)->kind;
	return count;
}

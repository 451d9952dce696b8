#include "probe/sites.h"

#include "tracee/breakpoints.h"
#include "tracee/engine.h"

// A piece of a file has only some of its sites.
static bool is_present(const struct loaded *loaded, uint64_t address)
{
	return span_holds(loaded->module.span, address + loaded->module.bias);
}

static void plant_site(struct thread *thread, const struct loaded *loaded, const struct site *site)
{
	if (loaded->module.is_shared) {
		tracee_miss_site(thread->space->tracee, site,
				 "the program has its code in a shared mapping, where probes cannot be written");
		return;
	}
	ENGINE_TELL(thread->space->tracee, before_new_site, thread, site, site->address + loaded->module.bias);
	struct breakpoint *breakpoint = breakpoint_plant(thread, site->address + loaded->module.bias);
	if (breakpoint)
		breakpoint->site = site;
	else
		thread_miss_site(thread, site);
}

static void plant_sites(struct thread *thread, struct loaded *loaded)
{
	const struct site_plan *plan = loaded->plan;
	for (size_t i = loaded->changes_seen; loaded->sites_seen && i < arrlenu(plan->changed); i++)
		if (is_present(loaded, plan->changed[i]->address))
			ENGINE_TELL(thread->space->tracee, before_new_site, thread, plan->changed[i],
				    plan->changed[i]->address + loaded->module.bias);
	loaded->changes_seen = arrlenu(plan->changed);
	for (; loaded->sites_seen < hmlenu(plan->sites); loaded->sites_seen++)
		if (is_present(loaded, plan->sites[loaded->sites_seen].key))
			plant_site(thread, loaded, plan->sites[loaded->sites_seen].value);
	for (; !loaded->module.is_piece && loaded->ifuncs_seen < arrlenu(plan->ifuncs); loaded->ifuncs_seen++) {
		uint64_t resolver = plan->ifuncs[loaded->ifuncs_seen].resolver + loaded->module.bias;
		ENGINE_TELL(thread->space->tracee, before_new_site, thread, NULL, resolver);
		struct breakpoint *breakpoint = breakpoint_plant(thread, resolver);
		if (breakpoint)
			breakpoint->hooks |= HOOK_RESOLVER;
	}
}

void space_plant_new_sites(struct thread *thread)
{
	task_hold_writes(thread->task);
	FOR_EACH(loaded, thread->space->modules)
		plant_sites(thread, loaded);
	task_release_writes(thread->task);
}

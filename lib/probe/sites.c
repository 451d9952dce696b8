#include "probe/sites.h"

#include "tracee/breakpoints.h"
#include "tracee/engine.h"

static void plant_sites(struct thread *thread, struct loaded *loaded)
{
	const struct site_plan *plan = loaded->plan;
	for (; loaded->sites_seen < hmlenu(plan->sites); loaded->sites_seen++) {
		const struct site *site = plan->sites[loaded->sites_seen].value;
		ENGINE_TELL(thread->space->tracee, before_new_site, thread, site->address + loaded->module.bias);
		struct breakpoint *breakpoint = breakpoint_plant(thread, site->address + loaded->module.bias);
		if (breakpoint)
			breakpoint->site = site;
		else
			thread_miss_site(thread, site);
	}
	for (; loaded->ifuncs_seen < arrlenu(plan->ifuncs); loaded->ifuncs_seen++) {
		struct breakpoint *breakpoint =
			breakpoint_plant(thread, plan->ifuncs[loaded->ifuncs_seen].resolver + loaded->module.bias);
		if (breakpoint)
			breakpoint->hooks |= HOOK_RESOLVER;
	}
}

void space_plant_new_sites(struct thread *thread)
{
	FOR_EACH(loaded, thread->space->modules)
		plant_sites(thread, loaded);
}

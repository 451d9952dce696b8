#include "probe/audit.h"

#include "tracee/engine.h"

void audit_miss_mapping(struct thread *thread, const struct module *module)
{
	FOR_EACH(loaded, thread->space->modules) {
		const struct site_plan *plan = loaded->plan;
		for (size_t i = 0; plan->binary == module->binary && i < hmlenu(plan->sites); i++)
			if (span_holds(module->span, plan->sites[i].key + module->bias))
				tracee_miss_site(
					thread->space->tracee, plan->sites[i].value,
					"the program mapped its code a second time in a way that was not seen");
	}
}

// An engine may have moved the instruction with those before it, and left its bytes alone.
static bool is_gone(struct thread *thread, const struct breakpoint *breakpoint)
{
	uint8_t bytes[INSN_MAX_SIZE];
	const struct insn *insn = &breakpoint->insn;
	return task_read(thread->task, insn->address, bytes, insn->size) && !memcmp(bytes, insn->bytes, insn->size) &&
	       !ENGINE_ASK(thread->space->tracee, hides, thread->space, insn->address);
}

void audit_probes(struct thread *thread)
{
	struct address_space *space = thread->space;
	task_hold_writes(thread->task);
	for (ptrdiff_t i = 0; i < arrlen(space->breakpoints); i++) {
		const struct breakpoint *breakpoint = space->breakpoints[i];
		if (breakpoint->site && breakpoint->planted && is_gone(thread, breakpoint))
			tracee_miss_site(space->tracee, breakpoint->site,
					 "the program reloaded its code from the file, which removed the probes");
	}
	task_release_writes(thread->task);
}

#include "probe/ifuncs.h"

#include "base/text.h"
#include "binary/pointers.h"
#include "binary/symbols.h"
#include "probe/sites.h"
#include "region/functions.h"
#include "tracee/breakpoints.h"

static void choose_body(struct thread *thread, const struct site_plan *plan, uint64_t resolver, uint64_t body)
{
	const struct loaded *home = space_module_at(thread->space, body);
	if (!home)
		return;
	region_set_choose_body(thread->space->tracee->options.regions, plan, resolver, home->plan,
			       body - home->module.bias);
	space_plant_new_sites(thread);
}

void ifuncs_resolver_called(struct thread *thread, uint64_t address)
{
	const struct loaded *loaded = space_module_at(thread->space, address);
	struct resolving call = { .resolver = address - loaded->module.bias, .plan = loaded->plan };
	if (arch_return_address(task_regs(thread->task), task_memory(thread->task), &call.return_address) &&
	    breakpoint_expect(thread, call.return_address))
		arrput(thread->resolving, call);
}

void ifuncs_check_return(struct thread *thread, uint64_t address)
{
	if (!arrlen(thread->resolving) || arrlast(thread->resolving).return_address != address)
		return;
	struct resolving call = arrpop(thread->resolving);
	breakpoint_arrived(thread, address);
	choose_body(thread, call.plan, call.resolver, arch_result(task_regs(thread->task)));
}

// Until it is bound, a slot points into the middle of the PLT. It may also be bound to another function of that name.
static bool is_chosen_body(const struct address_space *space, const struct loaded *owner, const struct ifunc *ifunc,
			   uint64_t value)
{
	const struct loaded *home = space_module_at(space, value);
	struct span span;
	if (!home || (home != owner && !home->module.is_vdso))
		return false;
	uint64_t body = value - home->module.bias;
	const struct symbol *symbol = home == owner ? binary_symbol_at(home->module.binary, body) : NULL;
	return binary_function_around(home->module.binary, body, &span) && span.start == body &&
	       !(symbol && text_equal(symbol->name.raw, ifunc->symbol));
}

static void read_slot(struct thread *thread, const struct loaded *user, const struct code_pointer *pointer)
{
	FOR_EACH(owner, thread->space->modules) {
		FOR_EACH(ifunc, owner->plan->ifuncs) {
			uint64_t value;
			bool refers = pointer->resolver ? owner == user && pointer->resolver == ifunc->resolver
							: text_equal(pointer->symbol, ifunc->symbol);
			if (refers &&
			    task_read(thread->task, pointer->slot + user->module.bias, &value, sizeof value) &&
			    is_chosen_body(thread->space, owner, ifunc, value))
				choose_body(thread, owner->plan, ifunc->resolver, value);
		}
	}
}

void ifuncs_read_resolved(struct thread *thread)
{
	bool any = false;
	FOR_EACH(loaded, thread->space->modules)
		any |= arrlen(loaded->plan->ifuncs) > 0;
	FOR_EACH(user, thread->space->modules) {
		if (!any || user->slots_read)
			continue;
		user->slots_read = true;
		SCOPED(array_free) struct code_pointer *pointers = binary_code_pointers(user->module.binary);
		FOR_EACH(pointer, pointers)
			read_slot(thread, user, pointer);
	}
}

void ifuncs_find_aliases(struct thread *thread, const struct breakpoint *breakpoint)
{
	struct tracee *tracee = thread->space->tracee;
	FOR_EACH(known, tracee->aliases_known)
		if (*known == breakpoint->site)
			return;
	arrput(tracee->aliases_known, breakpoint->site);
	const struct loaded *home = space_module_at(thread->space, breakpoint->insn.address);
	SCOPED(array_free) struct code_pointer *pointers = binary_code_pointers(home->module.binary);
	FOR_EACH(pointer, pointers) {
		uint64_t value;
		if (pointer->resolver &&
		    task_read(thread->task, pointer->slot + home->module.bias, &value, sizeof value) &&
		    value == breakpoint->insn.address)
			region_set_note_alias(tracee->options.regions, home->plan, breakpoint->site, pointer->resolver);
	}
}

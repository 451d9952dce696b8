#include "probe/loading.h"

#include "base/text.h"
#include "binary/symbols.h"
#include "probe/audit.h"
#include "probe/hook_sites.h"
#include "probe/ifuncs.h"
#include "probe/signals.h"
#include "probe/sites.h"
#include "region/resolve.h"
#include "tracee/actions.h"
#include "tracee/arena.h"
#include "tracee/breakpoints.h"
#include "tracee/engine.h"
#include "tracee/readings.h"
#include "tracee/stacks.h"

#include <link.h>

static void plant_hooks(struct thread *thread, const struct loaded *loaded)
{
	const struct hook_site *hooks = hooks_of(thread->space->tracee, loaded);
	FOR_EACH(hook, hooks) {
		if (!span_holds(loaded->module.span, hook->address + loaded->module.bias) ||
		    (loaded->module.is_piece && hook->hook == HOOK_LOADER))
			continue;
		struct breakpoint *breakpoint = breakpoint_plant(thread, hook->address + loaded->module.bias);
		if (breakpoint)
			breakpoint->hooks |= hook->hook;
		uint64_t size, record = hook->hook == HOOK_LOADER
						? binary_variable(loaded->module.binary, "_r_debug", &size)
						: 0;
		if (record)
			thread->space->loader_state = record + loaded->module.bias + offsetof(struct r_debug, r_state);
	}
}

static enum binary_role role_of(struct tracee *tracee, const struct module *module)
{
	if (!module->is_executable)
		return module->is_vdso ? ROLE_VDSO : ROLE_LIBRARY;
	bool first = !tracee->has_program;
	tracee->has_program = true;
	return first && !tracee->options.is_script ? ROLE_PROGRAM : ROLE_OTHER_PROGRAM;
}

static void drop(struct address_space *space, size_t index)
{
	ENGINE_TELL(space->tracee, unloaded, space, space->modules[index].module.span);
	breakpoints_forget(space, space->modules[index].module.span);
	arrdel(space->modules, index);
	space->layout_generation = ++space->generation;
}

static void forget_unmapped_up_to(struct thread *thread, const struct mapping *mappings, uint64_t limit)
{
	for (size_t i = arrlenu(thread->space->modules); i--;) {
		const struct module *module = &thread->space->modules[i].module;
		if (module->span.start <= limit && !module_is_mapped(module, thread->task, mappings))
			drop(thread->space, i);
	}
}

void space_forget_unmapped(struct thread *thread, const struct mapping *mappings)
{
	forget_unmapped_up_to(thread, mappings, UINT64_MAX);
}

// The caller frees the array.
static struct module *find_new_modules(struct thread *thread, const struct mapping *mappings)
{
	struct module *modules = NULL;
	FOR_EACH(loaded, thread->space->modules)
		arrput(modules, loaded->module);
	size_t known = arrlenu(modules);
	modules_add_new(thread->space->tracee->options.modules, thread->task, mappings, &modules);
	if (known)
		arrdeln(modules, 0, known);
	return modules;
}

static void add_loaded(struct address_space *space, const struct module *modules)
{
	struct tracee_options *options = &space->tracee->options;
	FOR_EACH(module, modules) {
		struct site_plan *plan =
			region_set_plan(options->regions, module->binary, role_of(space->tracee, module));
		arrput(space->modules, ((struct loaded){ .module = *module, .plan = plan }));
		space->layout_generation = ++space->generation;
		space->is_go |= module->binary->is_go;
		space->has_c_library |= module->binary->soname && text_starts(module->binary->soname, "libc.");
		options->on_load(options->context, module->binary);
	}
}

static void plant_from(struct thread *thread, size_t first_new)
{
	struct address_space *space = thread->space;
	for (size_t i = 0; space->started && i < arrlenu(space->modules); i++)
		region_set_search_deeper(space->tracee->options.regions, space->modules[i].plan);
	// Any file may hold a return address that is to be watched, at a time when no memory can be mapped.
	for (size_t i = first_new; i < arrlenu(space->modules); i++)
		arena_ensure_near(thread, space->modules[i].module.span);
	for (size_t i = first_new; space_moves_code(space) && i < arrlenu(space->modules); i++)
		if (!space->modules[i].module.is_executable && hmlen(space->modules[i].plan->sites))
			arena_fill_with_traps(thread, space->modules[i].module.span);
	for (size_t i = first_new; i < arrlenu(space->modules); i++)
		plant_hooks(thread, &space->modules[i]);
	space_plant_new_sites(thread);
}

// `fresh` is what the program has mapped this moment, and so cannot have run. Nothing above `limit` is looked at.
static void rescan(struct thread *thread, struct span fresh, uint64_t limit)
{
	struct address_space *space = thread->space;
	SCOPED(mappings_free) struct mapping *mappings = mappings_read_up_to(thread->task, limit);
	if (!mappings)
		return;
	forget_unmapped_up_to(thread, mappings, limit);
	SCOPED(array_free) struct module *modules = find_new_modules(thread, mappings);
	FOR_EACH(module, modules)
		if (module->is_piece && !spans_overlap(module->span, fresh))
			audit_miss_mapping(thread, module);
	size_t first_new = arrlenu(space->modules);
	add_loaded(space, modules);
	plant_from(thread, first_new);
}

void space_rescan(struct thread *thread)
{
	rescan(thread, (struct span){ 0 }, UINT64_MAX);
}

void space_code_mapped(struct thread *thread, struct span span)
{
	struct address_space *space = thread->space;
	for (size_t i = arrlenu(space->modules); i--;) {
		const struct module *module = &space->modules[i].module;
		if (module->is_piece && span.start <= module->span.start && module->span.end <= span.end)
			drop(space, i);
	}
	rescan(thread, span, UINT64_MAX);
	ENGINE_TELL(space->tracee, sites_planted, thread);
}

void space_audit(struct thread *thread)
{
	if (thread->space->tracee->whole_run || thread->space->releasing || !thread->space->modules)
		return;
	SCOPED(mappings_free) struct mapping *mappings = mappings_read(thread->task);
	space_forget_unmapped(thread, mappings);
	SCOPED(array_free) struct module *modules = find_new_modules(thread, mappings);
	FOR_EACH(module, modules)
		if (module->is_piece)
			audit_miss_mapping(thread, module);
	audit_probes(thread);
}

static void announce_start(struct thread *thread)
{
	struct tracee *tracee = thread->space->tracee;
	if (!tracee->has_started) {
		tracee->has_started = true;
		tracee->options.on_started(tracee->options.context);
	}
}

static bool watches_symbol(const struct tracee *tracee)
{
	FOR_EACH(event, tracee->options.plan->list->events)
		if (event->symbol)
			return true;
	return false;
}

bool space_load_first(struct thread *thread, bool is_running)
{
	struct address_space *space = thread->space;
	struct tracee *tracee = space->tracee;
	SCOPED(mappings_free) struct mapping *mappings = mappings_read(thread->task);
	SCOPED(array_free) struct module *modules = find_new_modules(thread, mappings);
	if (!modules || !modules->is_executable)
		return false;
	struct binary *program = modules->binary;
	add_loaded(space, modules);
	space->probed = !tracee->whole_run || tracee->options.plan->list->translates || watches_symbol(tracee) ||
			binary_has_sanitizer(program);
	// A file with a soname and no interpreter is the loader itself, run as a program.
	space->started = is_running || !space->probed || (!program->interpreter && !program->soname);
	stack_find_own(thread, mappings, arch_sp(task_regs(thread->task)));
	if (space->probed) {
		actions_read(thread, is_running);
		plant_from(thread, 0);
	}
	if (is_running)
		ifuncs_read_resolved(thread);
	else
		ENGINE_TELL(tracee, sites_planted, thread);
	if (space->started)
		announce_start(thread);
	return true;
}

// The loader appends to its list, and the kernel puts each library below the earlier ones. So the map need only be read
// as far as the new entries, which keeps a dlopen from costing more with each library. Returns UINT64_MAX if it must
// all be read.
static uint64_t follow_link_map(struct thread *thread)
{
	enum { MOST_ENTRIES = 1 << 20 };
	struct address_space *space = thread->space;
	uint64_t head = space->loader_state - offsetof(struct r_debug, r_state) + offsetof(struct r_debug, r_map);
	uint64_t link = space->last_link ? space->last_link : head, highest = 0, next = 0;
	bool is_known = space->last_link;
	struct link_map entry;
	if (!space->loader_state || !task_read(thread->task, link, &next, sizeof next))
		return UINT64_MAX;
	for (size_t i = 0; next && i < MOST_ENTRIES && task_read(thread->task, next, &entry, sizeof entry); i++) {
		highest = GREATER(highest, (uint64_t)(uintptr_t)entry.l_ld);
		link = next + offsetof(struct link_map, l_next);
		next = (uintptr_t)entry.l_next;
	}
	space->last_link = next ? 0 : link;
	return is_known && highest && !next ? highest : UINT64_MAX;
}

void space_loader_called(struct thread *thread)
{
	struct address_space *space = thread->space;
	int state = RT_CONSISTENT;
	if (space->loader_state)
		task_read(thread->task, space->loader_state, &state, sizeof state);
	space->loader_adding |= state == RT_ADD || !space->loader_state;
	if (state == RT_DELETE) {
		space->last_link = 0;
		ENGINE_TELL(space->tracee, before_unload, thread);
	}
	if (state != RT_CONSISTENT)
		return;
	// Auditing libraries are reported before the program's own have begun to load.
	bool starting = !space->started && space->loader_adding;
	space->last_link = starting ? 0 : space->last_link;
	uint64_t limit = follow_link_map(thread);
	space->started |= starting;
	rescan(thread, (struct span){ 0 }, limit);
	if (limit != UINT64_MAX && !space_module_at(space, limit)) // Its code lies after its dynamic section.
		space_rescan(thread);
	ifuncs_read_resolved(thread);
	ENGINE_TELL(space->tracee, sites_planted, thread);
	if (starting && meter_is_started(thread->meter) && watches_symbol(space->tracee))
		readings_start(thread);
	if (starting)
		announce_start(thread);
}

// Follows the files of an address space as they come and go, and plants their sites.
#include "probe/internal.h"

#include "binary/symbols.h"
#include "region/resolve.h"

#include <link.h>

struct loaded *image_module_at(const struct image *image, uint64_t address)
{
	// From the end, as the vDSO may lie within the span of a module before it.
	for (size_t i = arrlenu(image->modules); i--;)
		if (span_holds(image->modules[i].module.span, address))
			return &image->modules[i];
	return NULL;
}

static void plant_sites(struct thread *thread, struct loaded *loaded)
{
	const struct site_plan *plan = loaded->plan;
	for (; loaded->sites_seen < hmlenu(plan->sites); loaded->sites_seen++) {
		const struct site *site = plan->sites[loaded->sites_seen].value;
		patch_discard(thread, patch_over(thread->image, site->address + loaded->module.bias));
		struct breakpoint *breakpoint = breakpoint_plant(thread, site->address + loaded->module.bias);
		source_forget(thread->image, (struct span){ site->address + loaded->module.bias,
							    site->address + loaded->module.bias + 1 });
		if (breakpoint)
			breakpoint->site = site;
		else
			prober_miss_site(thread, site);
	}
	for (; loaded->ifuncs_seen < arrlenu(plan->ifuncs); loaded->ifuncs_seen++) {
		struct breakpoint *breakpoint =
			breakpoint_plant(thread, plan->ifuncs[loaded->ifuncs_seen].resolver + loaded->module.bias);
		if (breakpoint)
			breakpoint->hooks |= HOOK_RESOLVER;
	}
}

void image_plant_new_sites(struct thread *thread)
{
	FOR_EACH(loaded, thread->image->modules)
		plant_sites(thread, loaded);
}

static void plant_hooks(struct thread *thread, const struct loaded *loaded)
{
	const struct hook_site *hooks = hooks_of(thread->image->prober, loaded);
	FOR_EACH(hook, hooks) {
		struct breakpoint *breakpoint = breakpoint_plant(thread, hook->address + loaded->module.bias);
		if (breakpoint)
			breakpoint->hooks |= hook->hook;
		uint64_t size, record = hook->hook == HOOK_LOADER
						? binary_variable(loaded->module.binary, "_r_debug", &size)
						: 0;
		if (record)
			thread->image->loader_state = record + loaded->module.bias + offsetof(struct r_debug, r_state);
	}
}

static enum binary_role role_of(struct prober *prober, const struct module *module)
{
	if (!module->is_executable)
		return module->is_vdso ? ROLE_VDSO : ROLE_LIBRARY;
	bool first = !prober->has_program;
	prober->has_program = true;
	return first && !prober->options.is_script ? ROLE_PROGRAM : ROLE_OTHER_PROGRAM;
}

static bool is_same(const struct module *a, const struct module *b)
{
	return a->binary == b->binary && a->bias == b->bias;
}

static void drop_unloaded(struct image *image, const struct module *modules)
{
	for (size_t i = arrlenu(image->modules); i--;) {
		bool present = false;
		FOR_EACH(module, modules)
			present |= is_same(module, &image->modules[i].module);
		if (present)
			continue;
		patches_forget(image, image->modules[i].module.span);
		drain_forget_returns(image, image->modules[i].module.span);
		breakpoints_forget(image, image->modules[i].module.span);
		source_note_unloaded(image, image->modules[i].module.span);
		arrdel(image->modules, i);
		image->layout_generation = ++image->generation;
	}
}

static void add_loaded(struct image *image, const struct module *modules)
{
	struct probe_options *options = &image->prober->options;
	FOR_EACH(module, modules) {
		bool known = false;
		FOR_EACH(loaded, image->modules)
			known |= is_same(module, &loaded->module);
		if (known)
			continue;
		struct site_plan *plan =
			region_set_plan(options->regions, module->binary, role_of(image->prober, module));
		arrput(image->modules, ((struct loaded){ .module = *module, .plan = plan }));
		image->layout_generation = ++image->generation;
		options->on_load(options->context, module->binary);
	}
}

static void plant_from(struct thread *thread, size_t first_new)
{
	struct image *image = thread->image;
	for (size_t i = 0; image->started && i < arrlenu(image->modules); i++)
		region_set_search_deeper(image->prober->options.regions, image->modules[i].plan);
	// Any file may hold a return address that is to be watched, at a time when no memory can be mapped.
	for (size_t i = first_new; i < arrlenu(image->modules); i++) {
		arena_ensure_near(thread, image->modules[i].module.span);
		plant_hooks(thread, &image->modules[i]);
	}
	image_plant_new_sites(thread);
}

void image_forget_unmapped(struct thread *thread, const struct mapping *mappings)
{
	SCOPED(array_free)
	struct module *modules = modules_read(thread->image->prober->options.modules, thread->task, mappings);
	drop_unloaded(thread->image, modules);
}

void image_rescan(struct thread *thread)
{
	struct image *image = thread->image;
	SCOPED(mappings_free) struct mapping *mappings = mappings_read(thread->task);
	if (!mappings)
		return;
	SCOPED(array_free)
	struct module *modules = modules_read(image->prober->options.modules, thread->task, mappings);
	drop_unloaded(image, modules);
	size_t first_new = arrlenu(image->modules);
	add_loaded(image, modules);
	plant_from(thread, first_new);
}

static void announce_start(struct thread *thread)
{
	struct prober *prober = thread->image->prober;
	if (!prober->has_started) {
		prober->has_started = true;
		prober->options.on_started(prober->options.context);
	}
}

static bool watches_symbol(const struct prober *prober)
{
	FOR_EACH(event, prober->options.plan->list->events)
		if (event->symbol)
			return true;
	return false;
}

bool image_load_first(struct thread *thread, bool is_running)
{
	struct image *image = thread->image;
	struct prober *prober = image->prober;
	SCOPED(mappings_free) struct mapping *mappings = mappings_read(thread->task);
	SCOPED(array_free) struct module *modules = modules_read(prober->options.modules, thread->task, mappings);
	if (!modules || !modules->is_executable)
		return false;
	struct binary *program = modules->binary;
	add_loaded(image, modules);
	image->is_go = program->is_go;
	image->probed = !prober->whole_run || prober->options.translates || watches_symbol(prober) ||
			binary_has_sanitizer(program);
	// A file with a soname and no interpreter is the loader itself, run as a program.
	image->started = is_running || !image->probed || (!program->interpreter && !program->soname);
	stack_find_own(thread, mappings, arch_sp(task_regs(thread->task)));
	if (image->probed) {
		signals_read_state(thread, is_running);
		plant_from(thread, 0);
	}
	if (is_running)
		ifuncs_read_resolved(thread);
	if (image->started)
		announce_start(thread);
	return true;
}

void image_loader_called(struct thread *thread)
{
	struct image *image = thread->image;
	int state = RT_CONSISTENT;
	if (image->loader_state)
		task_read(thread->task, image->loader_state, &state, sizeof state);
	image->loader_adding |= state == RT_ADD || !image->loader_state;
	if (state == RT_DELETE)
		source_check(thread);
	if (state != RT_CONSISTENT)
		return;
	// Auditing libraries are reported before the program's own have begun to load.
	bool starting = !image->started && image->loader_adding;
	image->started |= starting;
	image_rescan(thread);
	ifuncs_read_resolved(thread);
	if (starting && meter_is_started(thread->meter) && watches_symbol(image->prober))
		counting_start(thread);
	if (starting)
		announce_start(thread);
}

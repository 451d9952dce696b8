#include "counter/inventory.h"

#include "base/text.h"
#include "counter/generic.h"
#include "counter/liveness.h"
#include "counter/plan.h"
#include "counter/vendor.h"

struct search {
	const struct event_list *list;
	struct event_visitor visitor;
};

static bool can_count(const struct event_list *list, const char *name)
{
	struct event event;
	if (failed(event_parse(list, name, &event)))
		return false;
	bool counts = !failed(event_try(list, &event)) && !liveness_is_dead(list, &event);
	event_release(&event);
	return counts;
}

static void offer(void *context, const char *name, const char *description)
{
	const struct search *search = context;
	if (search->visitor.wants(search->visitor.context, name) && can_count(search->list, name))
		search->visitor.visit(search->visitor.context, name, description ? description : "");
}

static void list_generic(struct search *search, uint32_t type)
{
	struct generic_event event;
	for (unsigned i = 0; generic_event_at(i, &event); i++)
		if (event.type == type)
			offer(search, event.name, event.description);
}

static void list_pmus(struct search *search)
{
	static const char breakpoint[] = "mem:ADDRESS[/LENGTH][:w|rw|x]";
	SCOPED(strings_free) char **pmus = kernel_folder(PMU_FOLDER);
	FOR_EACH(pmu, pmus) {
		SCOPED(free) char *folder = text_format(PMU_FOLDER "/%s/events", *pmu);
		SCOPED(strings_free) char **aliases = kernel_folder(folder);
		FOR_EACH(alias, aliases) {
			SCOPED(free) char *name = text_format("%s/%s/", *pmu, *alias);
			SCOPED(free) char *path = text_format("%s/%s", folder, *alias);
			SCOPED(free) char *terms = kernel_setting(path);
			if (!strchr(*alias, '.')) // Units and scales.
				offer(search, name, terms);
		}
	}
	if (search->visitor.wants(search->visitor.context, breakpoint) && can_count(search->list, "mem:0x10000:w"))
		search->visitor.visit(search->visitor.context, breakpoint, "accesses to an address, or to a symbol");
}

// Closing a tracepoint takes tens of milliseconds, so one is tried for all that need the same privilege.
static void list_tracepoints(struct search *search)
{
	const char *root = tracepoint_folder();
	SCOPED(strings_free) char **systems = root ? kernel_folder(root) : NULL;
	bool tried[2] = { false, false }, works[2] = { false, false };
	FOR_EACH(system, systems) {
		SCOPED(free) char *folder = text_format("%s/%s", root, *system);
		SCOPED(strings_free) char **names = text_equal(*system, "ftrace") ? NULL : kernel_folder(folder);
		bool is_syscall = text_equal(*system, "syscalls");
		FOR_EACH(each, names) {
			SCOPED(free) char *name = text_format("%s:%s", *system, *each);
			if (text_equal(*each, "enable") || text_equal(*each, "filter") ||
			    !search->visitor.wants(search->visitor.context, name))
				continue;
			works[is_syscall] = tried[is_syscall] ? works[is_syscall] : can_count(search->list, name);
			tried[is_syscall] = true;
			if (works[is_syscall])
				search->visitor.visit(search->visitor.context, name, "");
		}
	}
}

void inventory_list(const struct event_list *list, enum event_kind kind, struct event_visitor visitor)
{
	static const uint32_t types[] = { [KIND_HARDWARE] = PERF_TYPE_HARDWARE,
					  [KIND_CACHE] = PERF_TYPE_HW_CACHE,
					  [KIND_SOFTWARE] = PERF_TYPE_SOFTWARE };
	struct search search = { list, visitor };
	if (kind <= KIND_SOFTWARE)
		list_generic(&search, types[kind]);
	else if (kind == KIND_PMU)
		list_pmus(&search);
	else if (kind == KIND_TRACE)
		list_tracepoints(&search);
	else if (list->cores.count)
		vendor_list(offer, &search);
}

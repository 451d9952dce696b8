// perforate events.
#include "commands.h"
#include "terminal.h"

#include "arch/translate.h"
#include "base/text.h"
#include "counter/inventory.h"
#include "counter/refusal.h"
#include "report/common/grid.h"

#include <fnmatch.h>

enum { NAME_COLUMN = 28 };

struct listing {
	char *glob;
	struct style style;
	const char *heading; // Still to be printed.
	size_t shown;
};

static bool is_wanted(void *context, const char *name)
{
	const struct listing *listing = context;
	return !listing->glob || !fnmatch(listing->glob, name, FNM_CASEFOLD);
}

static void show(void *context, const char *name, const char *description)
{
	struct listing *listing = context;
	SCOPED(free) char *line = text_format("%-*s  %s", *description ? NAME_COLUMN : 0, name, description);
	if (listing->heading)
		printf("%s%s\n", listing->shown ? "\n" : "", listing->heading);
	listing->heading = NULL;
	listing->shown++;
	write_paragraph(*description ? line : name, 2, TONE_PLAIN, listing->style, stdout);
}

static const struct {
	const char *name, *heading;
} kinds[KIND_COUNT] = {
	[KIND_HARDWARE] = { "hardware", "Hardware events" }, [KIND_CACHE] = { "cache", "Cache events" },
	[KIND_SOFTWARE] = { "software", "Software events" }, [KIND_PMU] = { "pmu", "Events of the kernel's PMUs" },
	[KIND_VENDOR] = { "vendor", "Events of this CPU" },  [KIND_TRACE] = { "trace", "Tracepoints" },
};

static ptrdiff_t kind_named(const char *name)
{
	for (ptrdiff_t kind = 0; name && kind < KIND_COUNT; kind++)
		if (!strcasecmp(name, kinds[kind].name))
			return kind;
	return -1;
}

static void explain_gaps(const struct event_list *list, ptrdiff_t only, const struct listing *listing)
{
	SCOPED(error_free) struct error *refusal = refusal_of_everything();
	if (refusal)
		say_notice("counters are %s; %s", refusal->message, refusal->hint);
	else if (!list->cores.count && only != KIND_SOFTWARE && only != KIND_TRACE)
		say_notice("no hardware counters (PMU) here, so no hardware events are listed");
	if (!refusal && only == KIND_TRACE && !listing->shown)
		say_notice("no tracepoint can be counted; run as root, with tracefs mounted on /sys/kernel/tracing");
	if (listing->glob && !listing->shown)
		say_notice("no event that can be counted here matches '%s'", listing->glob);
}

struct error *command_events(struct options *options, int *status)
{
	const char *glob = options->operands[0];
	ptrdiff_t only = kind_named(options->list);
	if (options->list && only < 0)
		return error_hint(error_new("there is no kind of events '%s'", options->list),
				  "the kinds are hardware, software, cache, trace, pmu and vendor");
	if (options->operand_count > 1)
		return error_hint(error_new("events takes at most one glob"),
				  "quote it, so that the shell leaves it alone");
	struct listing listing = { .glob = !glob ? NULL : text_format(strpbrk(glob, "*?[") ? "%s" : "*%s*", glob),
				   .style = terminal_style(stdout, false) };
	struct event_list list;
	event_list_init(&list, (struct privilege){ 0 });
	for (enum event_kind kind = 0; kind < KIND_COUNT; kind++) {
		listing.heading = kinds[kind].heading;
		if (only < 0 || only == kind)
			inventory_list(&list, kind, (struct event_visitor){ is_wanted, show, &listing });
	}
	listing.heading = "Counted in software, with --count (sim-* with --simulate)";
	for (enum code_event work = 0; arch_can_translate() && only < 0 && work < CODE_EVENT_COUNT; work++)
		if (is_wanted(&listing, code_event_names[work]))
			show(&listing, code_event_names[work], code_event_descriptions[work]);
	listing.heading = "Sets, of which what cannot be counted is marked unavailable";
	for (const struct event_set *set = event_sets; set->name && only < 0 && !glob && listing.shown; set++) {
		SCOPED(free) char *name = text_format("@%s", set->name);
		SCOPED(free) char *members = text_copy(set->members);
		text_replace(&members, ",", ", ");
		show(&listing, name, members);
	}
	explain_gaps(&list, only, &listing);
	event_list_release(&list);
	free(listing.glob);
	*status = 0;
	return NULL;
}

#include "plan.h"

#include "base/text.h"
#include "binary/lines.h"
#include "region/window_cache.h"
#include "report/common/grid.h"
#include "terminal.h"

#include <inttypes.h>

// A grid would pad every line to the longest, and the names of C++ make that thousands of columns.
struct listed_site {
	uint64_t address;
	char *place, *text;
};

static char *describe_site(const struct region_set *regions, const struct site *site, const char *why_it_traps)
{
	static const char *const kinds[] = {
		[ACTION_CLOSE] = "end of",	[ACTION_ENTER] = "entry of",	    [ACTION_OPEN] = "start of",
		[ACTION_CLOSE_LATE] = "end of", [ACTION_REPEAT] = "loop back into", [ACTION_RETURN] = "return"
	};
	SCOPED(free) char *actions = NULL;
	FOR_EACH(action, site->actions) {
		text_append(&actions, "%s%s", actions ? "; " : "", kinds[action->kind]);
		if (action->kind != ACTION_RETURN)
			text_append(&actions, " %s%s%s", regions->regions[action->region].name,
				    action->is_inlined ? " (inlined)" : "",
				    action->awaits_return ? ", which ends at its caller" : "");
	}
	if (why_it_traps)
		text_append(&actions, "; traps: %s", why_it_traps);
	return text_printable(actions);
}

static char *describe_place(struct binary *bin, uint64_t address)
{
	struct row row;
	if (!binary_row_at(bin, address, &row))
		return text_copy("-");
	SCOPED(free) char *place = text_format("%s:%d", path_base(row.file), row.line);
	return text_printable(place);
}

static struct listed_site *list_sites(const struct region_set *regions, struct site_plan *plan, bool with_jumps)
{
	struct listed_site *listed = NULL;
	SCOPED(array_free) uint64_t *addresses = NULL;
	for (ptrdiff_t i = 0; i < hmlen(plan->sites); i++)
		arrput(addresses, plan->sites[i].key);
	SORT(addresses, compare_leading_u64);
	struct window_request request = { .sites = addresses, .site_count = with_jumps ? arrlenu(addresses) : 0 };
	const struct window_refusal *refusals = window_cache_plan(plan->windows, &request)->refusals;
	size_t refused = 0;
	FOR_EACH(address, addresses) {
		bool traps = refused < arrlenu(refusals) && refusals[refused].site == *address;
		char *text =
			describe_site(regions, hmget(plan->sites, *address), traps ? refusals[refused++].reason : NULL);
		arrput(listed, ((struct listed_site){ *address, describe_place(plan->binary, *address), text }));
	}
	FOR_EACH(ifunc, plan->ifuncs) {
		SCOPED(free)
		char *text =
			text_format("resolver, which chooses the body of %s", regions->regions[ifunc->region].name);
		arrput(listed, ((struct listed_site){ ifunc->resolver, text_copy("-"), text_printable(text) }));
	}
	return listed;
}

void print_sites(const struct region_set *regions, bool with_jumps)
{
	struct site_plan **plans = region_set_plans(regions);
	FOR_EACH(plan, plans) {
		SCOPED(array_free) struct listed_site *listed = list_sites(regions, *plan, with_jumps);
		uint64_t highest = 0;
		size_t place_width = 0;
		FOR_EACH(site, listed) {
			size_t width = text_width(site->place);
			highest = GREATER(highest, site->address);
			place_width = GREATER(place_width, width);
		}
		int digits = snprintf(NULL, 0, "%" PRIx64, highest);
		SCOPED(free) char *title = text_format("Sites in %s", (*plan)->binary->path);
		if (listed)
			write_paragraph(title, 0, TONE_PLAIN, (struct style){ 0 }, stdout);
		FOR_EACH(site, listed) {
			printf("  0x%-*" PRIx64 "  %s%*s  %s\n", digits, site->address, site->place,
			       (int)(place_width - text_width(site->place)), "", site->text);
			free(site->place);
			free(site->text);
		}
	}
}

static void print_events(const char *title, const struct counter_plan *plan, const size_t *members)
{
	SCOPED(free) char *line = text_format("%s:", title);
	FOR_EACH(member, members)
		text_append(&line, "%s %s", member == members ? "" : ",", plan->list->events[*member].key);
	if (members)
		write_paragraph(line, 2, TONE_PLAIN, terminal_style(stdout, false), stdout);
}

void print_counter_plan(const struct counting *counting, bool passes)
{
	const struct counter_plan *plan = counting->plan;
	size_t groups = counter_plan_core_groups(plan), number = 0;
	SCOPED(array_free) size_t *switches = NULL;
	SCOPED(array_free) size_t *translated = NULL;
	SCOPED(array_free) size_t *unavailable = NULL;
	for (size_t i = 0; i < arrlenu(plan->list->events); i++) {
		if (!plan->countable[i])
			arrput(unavailable, i);
		else if (plan->list->events[i].source == SOURCE_SWITCHES)
			arrput(switches, i);
		else if (plan->list->events[i].source == SOURCE_TRANSLATION)
			arrput(translated, i);
	}
	puts("Plan of counters\n  clock: time");
	FOR_EACH(group, plan->groups) {
		SCOPED(free)
		char *title =
			group->on_core ? text_format("hardware group %zu", ++number) : text_copy("software group");
		print_events(title, plan, group->members);
	}
	print_events("by translation", plan, translated);
	print_events("from switch records", plan, switches);
	print_events("unavailable", plan, unavailable);
	if (counter_plan_pinned(plan))
		printf("  Hardware group 1 keeps its counters, and is exact. The other %zu take turns, and are "
		       "scaled.\n",
		       groups - 1);
	else if (groups > 1)
		printf(passes ? "  The program runs %zu times, once for each hardware group.\n"
			      : "  The %zu hardware groups take turns, and are scaled.\n",
		       groups);
	if (groups && plan->list->cores.count > 1 && !plan->only_core)
		puts("  Each group is opened on every kind of core, and the counts are added.");
	if (counting->topdown)
		printf("  Top-down level %d, by the formulas of %s.\n", counting->topdown_level,
		       counting->topdown->name);
}

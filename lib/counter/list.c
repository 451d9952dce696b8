// Lists of events: commas, groups and named sets.
#include "counter/event.h"

#include "base/text.h"

#include <inttypes.h>

enum { MOST_EVENTS = 500 };

const struct event_set event_sets[] = {
	{ "default", "cycles,instructions,branches,branch-misses,cache-references,cache-misses,"
		     "task-clock,page-faults,context-switches" },
	{ "cache", "cache-references,cache-misses,L1-dcache-loads,L1-dcache-load-misses,L1-icache-load-misses,"
		   "LLC-loads,LLC-load-misses" },
	{ "branch", "instructions,branches,branch-misses" },
	{ "memory", "dTLB-loads,dTLB-load-misses,LLC-load-misses,LLC-store-misses,minor-faults,major-faults" },
	{ "os", "task-clock,page-faults,major-faults,context-switches,cpu-migrations" },
	{ "software", "task-clock,page-faults,context-switches" },
	{ NULL, NULL },
};

// How the events of one part of a list were asked for.
struct asking {
	unsigned group;
	bool required;
	const char *modifiers;
};

void event_list_init(struct event_list *list, struct privilege privilege)
{
	*list = (struct event_list){ .privilege = privilege, .cores = core_pmus_find() };
}

void event_list_release(struct event_list *list)
{
	FOR_EACH(event, list->events)
		event_release(event);
	arrfree(list->events);
}

static void join_groups(struct event_list *list, unsigned kept, unsigned dropped)
{
	FOR_EACH(event, list->events)
		if (event->group == dropped)
			event->group = kept;
}

// Takes over `event`.
static struct event *merge(struct event_list *list, struct event event)
{
	FOR_EACH(have, list->events) {
		if (!text_equal(have->canonical, event.canonical))
			continue;
		if (!event.hidden && (have->hidden || (event.required && !have->required))) {
			free(have->key);
			have->key = TAKE(event.key);
		}
		if (have->group && event.group)
			join_groups(list, event.group, have->group);
		have->group = GREATER(have->group, event.group);
		have->required |= event.required;
		have->hidden &= event.hidden;
		event_release(&event);
		return have;
	}
	arrput(list->events, event);
	return &arrlast(list->events);
}

static struct error *check_count(const struct event_list *list)
{
	if (arrlen(list->events) <= MOST_EVENTS)
		return NULL;
	return error_hint(error_new("there are more than %d events, which is the limit", MOST_EVENTS),
			  "count them in several runs");
}

// Up to the first comma that is not inside braces or between the slashes of a PMU's terms.
static size_t item_length(const char *text)
{
	bool braces = false, terms = false, breakpoint = !strncasecmp(text, "mem:", strlen("mem:"));
	size_t length = 0;
	for (; text[length] && (text[length] != ',' || braces || terms); length++) {
		braces = text[length] == '{' || (braces && text[length] != '}');
		terms ^= text[length] == '/' && !braces && !breakpoint;
	}
	return length;
}

static struct error *parse_items(struct event_list *list, const char *text, struct asking asking);

static struct error *parse_set(struct event_list *list, const char *item, struct asking asking)
{
	SCOPED(free) char *names = NULL;
	size_t length = strcspn(item + 1, ":");
	for (const struct event_set *set = event_sets; set->name; set++) {
		if (strlen(set->name) == length && !strncasecmp(item + 1, set->name, length))
			return parse_items(list, set->members,
					   (struct asking){ asking.group, false, item + 1 + length });
		text_append(&names, "%s@%s", names ? ", " : "", set->name);
	}
	return error_hint(error_new("there is no set of events '%s'", item), "the sets are %s", names);
}

static struct error *parse_item(struct event_list *list, const char *item, struct asking asking)
{
	const char *closing = strrchr(item, '}');
	if (*item == '@')
		return parse_set(list, item, asking);
	if (*item == '{' && closing && !strchr(item + 1, '{')) {
		SCOPED(free) char *members = text_copy_part(item + 1, (size_t)(closing - item - 1));
		asking.group = asking.group ? asking.group : ++list->last_group;
		asking.modifiers = closing + 1;
		return parse_items(list, members, asking);
	}
	if (strpbrk(item, "{}"))
		return error_hint(error_new("the braces of '%s' do not make one group", item),
				  "write a group as '{a,b}'");
	if (!strcasecmp(item, "time") || !strcasecmp(item, "duration_time"))
		return NULL; // Always there.
	struct event event;
	SCOPED(free) char *text = text_format("%s%s", item, asking.modifiers);
	TRY(event_parse(list, text, &event));
	event.group = asking.group;
	event.required = asking.required;
	merge(list, event);
	return check_count(list);
}

static struct error *parse_items(struct event_list *list, const char *text, struct asking asking)
{
	while (*(text += strspn(text, ", \t\r\n"))) {
		size_t length = item_length(text);
		SCOPED(free) char *item = text_trimmed(text, length);
		TRY(parse_item(list, item + strspn(item, "+ "), asking));
		text += length;
	}
	return NULL;
}

struct error *event_list_parse(struct event_list *list, const char *text, bool as_group)
{
	text += strspn(text, " \t");
	if (!text[strspn(text, "+, \t\r\n")])
		return error_hint(error_new("the list of events is empty"),
				  "name some, or give -e time for time alone");
	list->replaces_default |= *text != '+';
	return parse_items(list, text, (struct asking){ as_group ? ++list->last_group : 0, true, "" });
}

struct error *event_list_need(struct event_list *list, const char *name, struct event **out)
{
	struct event event;
	FOR_EACH(have, list->events) {
		if (!strcasecmp(have->key, name)) {
			have->required = true;
			*out = have;
			return NULL;
		}
	}
	TRY(event_parse(list, name, &event));
	event.required = event.hidden = true;
	*out = merge(list, event);
	return check_count(list);
}

void event_list_add_raw(struct event_list *list, const char *name, const struct core_pmu *core, uint64_t config,
			unsigned bundle)
{
	struct event event = { .key = text_copy(name),
			       .canonical = text_format("%s/config=0x%" PRIx64 "/", core->name, config),
			       .attr = { .type = core->type,
					 .config = config,
					 .exclude_user = list->privilege.exclude_user,
					 .exclude_kernel = !list->privilege.kernel,
					 .exclude_hv = !list->privilege.hypervisor },
			       .source = SOURCE_CORE,
			       .bundle = bundle,
			       .required = true,
			       .hidden = true };
	// Keys must differ, and the user may have asked for the same event by the same name.
	FOR_EACH(have, list->events) {
		if (text_equal(have->key, name)) {
			have->bundle = bundle;
			event_release(&event);
			return;
		}
	}
	arrput(list->events, event);
}

void event_list_finish(struct event_list *list)
{
	if (list->replaces_default)
		return;
	SCOPED(array_free) struct event *added = TAKE(list->events);
	error_free(parse_items(list, event_sets[0].members, (struct asking){ .modifiers = "" }));
	// Without a PMU, six rows that say so would only be noise.
	while (!list->cores.count && arrlen(list->events) && list->events[0].source == SOURCE_CORE) {
		event_release(&list->events[0]);
		arrdel(list->events, 0);
	}
	FOR_EACH(event, list->events)
		event->is_default = true;
	FOR_EACH(event, added)
		merge(list, *event);
}

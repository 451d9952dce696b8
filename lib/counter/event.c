// The name of one event.
#include "counter/event.h"

#include "base/text.h"
#include "counter/generic.h"
#include "counter/vendor.h"
#include "profile/code.h"

#include <ctype.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>

enum { STAND_IN_ADDRESS = 0x10000 }; // For a symbol, until its address is known.

void event_release(struct event *event)
{
	free(event->key);
	free(event->canonical);
	free(event->symbol);
}

bool event_is_generic(const struct event *event, uint32_t type, uint64_t config)
{
	return event->attr.type == type && event->attr.config == config;
}

bool event_is_clock(const struct event *event)
{
	return event_is_generic(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK) ||
	       event_is_generic(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
}

static bool made_of(const char *text, const char *letters)
{
	return *text && !text[strspn(text, letters)];
}

// Where the last modifiers begin: the "uk" of "name:uk" or "pmu/terms/uk". NULL if there are none.
static char *find_modifiers(char *name)
{
	bool breakpoint = text_starts(name, "mem:");
	char *colon = strrchr(name + (breakpoint ? strlen("mem:") : 0), ':'), *slash = strrchr(name, '/');
	char *before = slash && !breakpoint && (!colon || colon < slash) ? slash : colon;
	return before && made_of(before + 1, "ukhpUKHP") ? before + 1 : NULL;
}

// Cuts them off, and says whether they name a privilege level. `p`, for precise sampling, means nothing to a count.
static bool take_modifiers(char *name, struct privilege *privilege)
{
	bool user = false, kernel = false, hypervisor = false;
	for (char *letters; (letters = find_modifiers(name));) {
		user |= strpbrk(letters, "uU") != NULL;
		kernel |= strpbrk(letters, "kK") != NULL;
		hypervisor |= strpbrk(letters, "hH") != NULL;
		letters[letters[-1] == ':' ? -1 : 0] = '\0';
	}
	if (user || kernel || hypervisor)
		*privilege = (struct privilege){ kernel, hypervisor, !user };
	return user || kernel || hypervisor;
}

// mem:ADDRESS[/LENGTH][:ACCESS], where a symbol may stand for the address.
static struct error *parse_breakpoint(char *text, struct event *event)
{
	char *colon = strrchr(text, ':');
	const char *access = colon && made_of(colon + 1, "rwxRWX") ? colon + 1 : "rw";
	if (colon && access == colon + 1)
		*colon = '\0';
	char *slash = strchr(text, '/');
	uint64_t length = 0, address = 0;
	if (slash)
		*slash = '\0';
	bool reads = strpbrk(access, "rR"), writes = strpbrk(access, "wW"), executes = strpbrk(access, "xX");
	if (!*text || (executes && (reads || writes)) ||
	    (slash && (!text_to_u64(slash + 1, 0, &length) || !length || length > 8 || (length & (length - 1)))))
		return error_hint(error_new("it is not a valid breakpoint"),
				  "write mem:ADDRESS[/1|2|4|8][:w|rw|x], with a symbol or a number for the address");
	if (!text_to_u64(text, 0, &address))
		event->symbol = text_copy(text);
	event->attr.type = PERF_TYPE_BREAKPOINT;
	event->attr.bp_addr = address;
	if (!length && !event->symbol)
		length = HW_BREAKPOINT_LEN_4;
	event->attr.bp_len = executes ? sizeof(long) : length;
	event->attr.bp_type =
		executes ? HW_BREAKPOINT_X : (reads ? HW_BREAKPOINT_R : 0U) | (writes ? HW_BREAKPOINT_W : 0U);
	event->canonical = text_format("mem:%s%s%s:%s%s%s", text, slash ? "/" : "", slash ? slash + 1 : "",
				       reads ? "r" : "", writes ? "w" : "", executes ? "x" : "");
	return NULL;
}

static char *lower_case(char *text)
{
	for (char *at = text; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return text;
}

static struct error *parse_pmu_terms(const struct event_list *list, char *text, struct event *event)
{
	char *terms = strchr(text, '/'), *last = strrchr(text, '/');
	if (last == terms || last[1])
		return error_hint(error_new("it lacks its closing /"),
				  "write PMU/TERM=VALUE,.../, and modifiers after it");
	*terms++ = *last = '\0';
	SCOPED(free) char *pmu = folder_find(PMU_FOLDER, text);
	SCOPED(free) char *label = NULL;
	if (!pmu && !strcasecmp(text, "cpu") && list->cores.count)
		pmu = text_copy(list->cores.each[0].name);
	TRY(pmu_encode(pmu ? pmu : text, terms, &event->attr, &label));
	event->canonical = lower_case(text_format("%s/%s/", text, terms));
	if (label) {
		free(event->key);
		event->key = TAKE(label);
	}
	return NULL;
}

static bool find_tracepoint(const char *text, struct event *event)
{
	const char *colon = strchr(text, ':'), *folder = colon && colon[1] != ':' ? tracepoint_folder() : NULL;
	SCOPED(free) char *typed_system = folder ? text_copy_part(text, (size_t)(colon - text)) : NULL;
	SCOPED(free) char *system = folder ? folder_find(folder, typed_system) : NULL;
	SCOPED(free) char *subfolder = system ? text_format("%s/%s", folder, system) : NULL;
	SCOPED(free) char *name = system ? folder_find(subfolder, colon + 1) : NULL;
	SCOPED(free) char *path = name ? text_format("%s/%s/id", subfolder, name) : NULL;
	SCOPED(free) char *id = path ? kernel_setting(path) : NULL;
	if (!id)
		return false;
	event->attr.type = PERF_TYPE_TRACEPOINT;
	event->attr.config = strtoull(id, NULL, 10);
	event->canonical = text_format("%s:%s", system, name);
	return true;
}

static struct error *find_sysfs_alias(const struct event_list *list, const char *text, struct event *event)
{
	SCOPED(strings_free) char **pmus = kernel_folder(PMU_FOLDER);
	if (list->cores.count)
		INSERT(pmus, 0, text_copy(list->cores.each[0].name));
	FOR_EACH(pmu, pmus) {
		SCOPED(free) char *folder = text_format(PMU_FOLDER "/%s/events", *pmu);
		SCOPED(free) char *alias = folder_find(folder, text);
		SCOPED(free) char *label = NULL;
		if (!alias)
			continue;
		TRY(pmu_encode(*pmu, alias, &event->attr, &label));
		event->canonical = lower_case(text_format("%s/%s/", *pmu, alias));
		break;
	}
	return NULL;
}

static void offer_vendor_name(void *suggestions, const char *name, const char *description)
{
	(void)description;
	suggestions_offer(suggestions, name);
}

static struct error *unknown_event(const struct event_list *list, const char *text)
{
	struct error *err = error_new("no event has that name");
	struct suggestions suggestions = { .typed = text };
	struct generic_event generic;
	for (unsigned i = 0; generic_event_at(i, &generic); i++)
		suggestions_offer(&suggestions, generic.name);
	for (enum code_event work = CODE_REP_STEPS; work < CODE_EVENT_COUNT; work++)
		suggestions_offer(&suggestions, code_event_names[work]);
	if (list->cores.count)
		vendor_list(offer_vendor_name, &suggestions);
	SCOPED(free) char *nearest = suggestions_finish(&suggestions);
	if (nearest)
		return error_hint(err, "%s", nearest);
	if (strchr(text, ':') && islower((unsigned char)*text) && !tracepoint_folder())
		return error_hint(err,
				  "if it is a tracepoint, run as root with tracefs mounted on /sys/kernel/tracing");
	return error_hint(err, "`perforate events` lists what this machine can count");
}

static struct error *parse_name(const struct event_list *list, char *text, struct event *event)
{
	struct generic_event generic;
	uint64_t raw;
	if (text_starts(text, "mem:"))
		return parse_breakpoint(text + strlen("mem:"), event);
	if (strchr(text, '/'))
		return parse_pmu_terms(list, text, event);
	enum code_event work = code_event_named(text);
	if (work >= CODE_REP_STEPS && work < CODE_EVENT_COUNT) {
		if (work >= CODE_FIRST_SIMULATED && !list->simulates)
			return error_hint(error_new("only the simulation counts it"), "add --simulate");
		if (!list->translates)
			return error_hint(error_new("only translation counts it"), "add --count");
		event->attr.type = EVENT_TYPE_TRANSLATED;
		event->attr.config = work;
		event->canonical = text_copy(code_event_names[work]);
	} else if (generic_event_find(text, &generic)) {
		event->attr.type = generic.type;
		event->attr.config = generic.config;
		event->canonical = text_copy(generic.name);
	} else if (tolower((unsigned char)*text) == 'r' && text_to_u64(text + 1, 16, &raw)) {
		event->attr.type = PERF_TYPE_RAW;
		event->attr.config = raw;
		event->canonical = text_format("r%" PRIx64, raw);
	} else if (!find_tracepoint(text, event)) {
		TRY(find_sysfs_alias(list, text, event));
		if (!event->canonical)
			TRY(vendor_encode(text, &event->attr, &event->canonical));
	}
	return event->canonical ? NULL : unknown_event(list, text);
}

static enum event_source source_of(const struct event_list *list, const struct event *event)
{
	uint32_t type = event->attr.type;
	if (event_is_generic(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES))
		return SOURCE_SWITCHES;
	if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT)
		return SOURCE_SOFTWARE;
	for (size_t i = 0; i < list->cores.count; i++)
		if (type == list->cores.each[i].type)
			return SOURCE_CORE;
	return type < PERF_TYPE_MAX ? SOURCE_CORE : SOURCE_OTHER;
}

static void set_privilege(struct event *event, struct privilege privilege, bool explicit)
{
	bool only_in_kernel = event->attr.type == PERF_TYPE_TRACEPOINT ||
			      event_is_generic(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS);
	if (event_is_clock(event) || event->source == SOURCE_SWITCHES) {
		event->attr.exclude_kernel = event->attr.exclude_hv = true; // The kernel ignores it, and asks less.
		return;
	}
	if (only_in_kernel || (event->source == SOURCE_OTHER && !explicit))
		return;
	event->attr.exclude_user = privilege.exclude_user;
	event->attr.exclude_kernel = !privilege.kernel;
	event->attr.exclude_hv = !privilege.hypervisor;
	if (privilege.kernel || privilege.hypervisor || privilege.exclude_user)
		text_append(&event->canonical, ":%s%s%s", privilege.exclude_user ? "" : "u",
			    privilege.kernel ? "k" : "", privilege.hypervisor ? "h" : "");
}

struct error *event_parse(const struct event_list *list, const char *text, struct event *out)
{
	struct event event = { .key = text_trimmed(text, strlen(text)) };
	struct privilege privilege = list->privilege;
	SCOPED(free) char *name = text_copy(event.key);
	text_replace(&name, " ", "");
	if (!strncasecmp(name, "mem:", strlen("mem:")))
		for (char *at = name; *at != ':'; at++)
			*at = (char)tolower((unsigned char)*at);
	bool explicit = take_modifiers(name, &privilege);
	struct error *err = parse_name(list, name, &event);
	if (err) {
		error_context(err, "cannot count '%s'", event.key);
		event_release(&event);
		return err;
	}
	event.source = source_of(list, &event);
	set_privilege(&event, privilege, explicit);
	bool is_work = event_is_generic(&event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS) ||
		       event_is_generic(&event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS) ||
		       event.attr.type == EVENT_TYPE_TRANSLATED;
	if (event.attr.type == EVENT_TYPE_TRANSLATED && strchr(event.canonical, ':')) {
		err = error_new("cannot count '%s': translation sees user mode only", event.key);
		event_release(&event);
		return error_hint(err, "leave out the modifiers");
	}
	if (list->translates && is_work && !strchr(event.canonical, ':'))
		event.source = SOURCE_TRANSLATION;
	*out = event;
	return NULL;
}

static bool is_generic_type(uint32_t type)
{
	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
}

const struct core_pmu *event_only_core(const struct event_list *list, const struct event *event)
{
	if (list->cores.count < 2 || event->source != SOURCE_CORE || is_generic_type(event->attr.type))
		return NULL;
	for (size_t i = 0; i < list->cores.count; i++)
		if (list->cores.each[i].type == event->attr.type)
			return &list->cores.each[i];
	return &list->cores.each[0];
}

struct perf_event_attr event_attr_on(const struct event_list *list, const struct event *event,
				     const struct core_pmu *core)
{
	struct perf_event_attr attr = event->attr;
	attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	// Without this, a generic event silently misses all the time spent on the other kinds of core.
	if (core && list->cores.count > 1 && is_generic_type(attr.type))
		attr.config |= (uint64_t)core->type << 32;
	if (event->symbol) {
		attr.bp_addr = STAND_IN_ADDRESS;
		attr.bp_len = GREATER(attr.bp_len, 1);
	}
	// These fire with the program's own registers, and so count without the privilege to see the kernel.
	if (attr.type == PERF_TYPE_TRACEPOINT && text_starts(event->canonical, "syscalls:"))
		attr.exclude_kernel = true;
	return attr;
}

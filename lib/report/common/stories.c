#include "report/common/stories.h"

#include "profile/spelling.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"

enum { MOST_CALLERS = 6, MOST_INNER_REGIONS = 5 };

static unsigned marks_of(const struct profile *profile, const struct slow_call *call, size_t event)
{
	return call_marks(profile, event, call->marks);
}

char *stories_title(size_t count, bool is_new_side)
{
	const char *side = is_new_side ? " of the new side" : "";
	return count == 1 ? text_format("the slowest call%s", side)
			  : text_format("the %s slowest calls%s", show_count((double)count).text, side);
}

char *story_heading(const struct profile *profile, const struct slow_call *call)
{
	char *text = text_copy(show_marked(*call->totals, "ns", marks_of(profile, call, 0)).text);
	if (!isnan(call->number))
		text_append(&text, ", call %s", show_count(call->number).text);
	if (!isnan(call->tid))
		text_append(&text, " on thread %.0f", call->tid);
	if (!isnan(call->start))
		text_append(&text, ", %s into the run", show_value(call->start, "ns").text);
	if (call->origin)
		text_append(&text, " (%s)", call->origin);
	if (call->ending && !text_equal(call->ending, "returned"))
		text_append(&text, ", %s", call->ending);
	return text;
}

char *values_in_words(const struct shown_value *values)
{
	char *text = NULL;
	FOR_EACH(value, values) {
		SCOPED(free) char *spelled = spell_for_people(value->text);
		text_append(&text, "%s%s = %s", text ? ", " : "", value->name, spelled);
	}
	return text;
}

// Events that did not happen in the call are left out, and so is a clock that only repeats the time off the CPU.
static char *events_in_words(const struct profile *profile, const struct slow_call *call)
{
	char *text = NULL;
	bool has_off_cpu = !isnan(call_off_cpu(profile, call->totals, call->off_cpu).total);
	ptrdiff_t clock = has_off_cpu ? profile_find_event(profile, "task-clock") : -1;
	for (size_t i = 1; i < arrlenu(profile->events); i++)
		if (event_is_shown(profile, i) && call->totals[i] > 0 && (ptrdiff_t)i != clock)
			text_append(
				&text, "%s%s %s", text ? ", " : "", profile->events[i].key,
				show_marked(call->totals[i], profile->events[i].unit, marks_of(profile, call, i)).text);
	return text;
}

static char *off_cpu_in_words(const struct profile *profile, const struct slow_call *call)
{
	struct time_off_cpu off = call_off_cpu(profile, call->totals, call->off_cpu);
	if (isnan(off.total) || profile_is_translated(profile))
		return NULL;
	return text_copy(off.total > 0 ? show_off_cpu(off, *call->totals).text : "on a CPU throughout");
}

char *inside_in_words(const struct profile *profile, const struct slow_call *call, bool is_whole)
{
	char *text = NULL;
	size_t count = arrlenu(call->inside), shown = is_whole ? count : LESSER(count, (size_t)MOST_INNER_REGIONS);
	for (const struct inner_calls *inner = call->inside; shown && inner < call->inside + shown; inner++)
		text_append(&text, "%s%s %s in %s call%s", text ? ", " : "", inner->name,
			    show_marked(inner->time, "ns", marks_of(profile, call, 0)).text,
			    show_count(inner->calls).text, inner->calls == 1 ? "" : "s");
	if (shown < count)
		text_append(&text, ", and %zu more (-V)", count - shown);
	return text;
}

char *callers_in_words(const struct slow_call *call, bool is_whole)
{
	char *text = NULL;
	size_t count = arrlenu(call->stack), shown = is_whole || count <= MOST_CALLERS + 1 ? count : MOST_CALLERS;
	for (size_t i = 0; i < shown; i++) {
		text_append(&text, "%s%s", i ? " <- " : "", call->stack[i].function);
		if (call->stack[i].location)
			text_append(&text, " (%s)", call->stack[i].location);
	}
	if (shown < count)
		text_append(&text, " <- %zu more (-V)", count - shown);
	return text;
}

// Takes over `words`, which may be NULL.
static void add_line(char ***lines, const char *lead, char *words)
{
	if (words)
		arrput(*lines, text_format("%s%s", lead, words));
	free(words);
}

char **story_lines(const struct profile *profile, const struct slow_call *call, bool is_whole)
{
	char **lines = NULL;
	add_line(&lines, "", values_in_words(call->values));
	add_line(&lines, "", off_cpu_in_words(profile, call));
	add_line(&lines, "", events_in_words(profile, call));
	add_line(&lines, "inside it: ", inside_in_words(profile, call, is_whole));
	add_line(&lines, "called from ", callers_in_words(call, is_whole));
	return lines;
}

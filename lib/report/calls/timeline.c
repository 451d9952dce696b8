#include "report/calls/timeline.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/json_output.h"
#include "profile/spelling.h"
#include "report/calls/value_keys.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"

// A call is written when it ends, so the long ones come last. The last tenth of the room is kept for them.
enum { LONG_NANOSECONDS = 1000 * 1000, ENDING_SIZE = 1024 };

static double microseconds(const struct timeline *timeline, uint64_t time)
{
	return (double)excess(time, timeline->origin) / 1e3;
}

static char *quoted(const char *text)
{
	json_auto_t *value = json_from_text(text);
	return json_dumps(value, JSON_ENCODE_ANY);
}

void timeline_begin(struct timeline *timeline, uint64_t now)
{
	timeline->origin = now;
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", timeline->stream);
}

static char *arguments_of(const struct timeline *timeline, const struct ended_call *call)
{
	const struct profile *events = timeline->events;
	char *text = text_format("\"call\":%ju,\"ending\":\"%s\"", (uintmax_t)call->number, call->ending);
	unsigned marks = call->marks | (profile_is_translated(events) ? MARK_DISTORTED : 0);
	for (size_t i = 0; i < arrlenu(events->events); i++) {
		SCOPED(free) char *key = event_is_shown(events, i) ? quoted(events->events[i].key) : NULL;
		if (key)
			text_append(&text, ",%s:%s", key,
				    isnan(call->totals[i]) ? "null" : show_plain(call->totals[i]).text);
	}
	if (call->off_cpu.blocked + call->off_cpu.preempted > 0)
		text_append(&text, ",\"blocked\":%s,\"preempted\":%s", show_plain(call->off_cpu.blocked).text,
			    show_plain(call->off_cpu.preempted).text);
	FOR_EACH(value, call->values) {
		SCOPED(free) char *name = value_key(events, value->name);
		SCOPED(free) char *spelled = spell_bytes(value->text);
		SCOPED(free) char *key = quoted(name);
		SCOPED(free) char *shown = quoted(spelled);
		text_append(&text, ",%s:%s", key, shown);
	}
	if (marks)
		text_append(&text, ",\"marks\":\"%s\"", show_marks(marks).text);
	return text;
}

// Viewers drop a slice that overlaps another without nesting in it, so such a call gets a track of its own.
static char *events_of(const struct timeline *timeline, const char *region, const struct ended_call *call)
{
	SCOPED(free) char *name = quoted(region);
	SCOPED(free) char *arguments = arguments_of(timeline, call);
	SCOPED(free) char *common = text_format("\"name\":%s,\"pid\":%d,\"tid\":%d", name, call->pid, call->tid);
	double began = microseconds(timeline, call->began), ended = microseconds(timeline, call->ended);
	if (!call->may_overlap)
		return text_format("{\"ph\":\"X\",%s,\"ts\":%.3f,\"dur\":%.3f,\"args\":{%s}}", common, began,
				   ended - began, arguments);
	text_append(&common, ",\"cat\":\"overlapping\",\"id\":%ju", (uintmax_t)timeline->calls);
	return text_format("{\"ph\":\"b\",%s,\"ts\":%.3f,\"args\":{%s}},\n{\"ph\":\"e\",%s,\"ts\":%.3f}", common, began,
			   arguments, common, ended);
}

void timeline_add(struct timeline *timeline, const char *region, const struct ended_call *call)
{
	bool is_long = call->ended - call->began >= LONG_NANOSECONDS;
	uint64_t room = excess(is_long ? timeline->limit : timeline->limit / 10 * 9, ENDING_SIZE);
	SCOPED(free) char *text = is_long || !timeline->left_out ? events_of(timeline, region, call) : NULL;
	if (text && timeline->written + strlen(text) + 2 <= room) {
		fprintf(timeline->stream, "%s\n%s", timeline->calls++ ? "," : "", text);
		timeline->written += strlen(text) + 2;
	} else if (!timeline->left_out++) {
		timeline->first_left_out = call->ended;
	}
}

char *timeline_end(struct timeline *timeline)
{
	char *loss = NULL;
	if (timeline->left_out) {
		loss = text_format("the timeline reached its limit of %ju MB after %s, and lacks %s calls from then "
				   "on, the short ones first",
				   (uintmax_t)timeline->limit / 1000000,
				   show_value(microseconds(timeline, timeline->first_left_out) * 1e3, "ns").text,
				   show_count((double)timeline->left_out).text);
		fprintf(timeline->stream,
			"%s\n{\"ph\":\"i\",\"s\":\"g\",\"name\":\"%s\",\"pid\":0,\"tid\":0,\"ts\":%.3f}",
			timeline->calls ? "," : "", loss, microseconds(timeline, timeline->first_left_out));
	}
	fprintf(timeline->stream, "\n],\"otherData\":{\"calls\":%ju,\"left_out\":%ju}}\n", (uintmax_t)timeline->calls,
		(uintmax_t)timeline->left_out);
	return loss;
}

#include "report/calls/each.h"

#include "base/text.h"
#include "report/calls/value_keys.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"
#include "report/common/stories.h"
#include "report/export/csv.h"

#include <inttypes.h>

enum { NARROWEST_COLUMN = 9 };

static int width_of(const struct profile_event *event)
{
	return (int)GREATER(strlen(event->key), (size_t)NARROWEST_COLUMN);
}

static void write_csv_header(struct each each)
{
	fputs("region,call,depth,pid,thread,ending,marks", each.stream);
	FOR_EACH(event, each.events->events) {
		fputc(',', each.stream);
		csv_text(each.stream, event->key);
	}
	fputs(each.value_names ? ",blocked,preempted" : "", each.stream);
	FOR_EACH(name, each.value_names) {
		SCOPED(free) char *key = value_key(each.events, *name);
		fputc(',', each.stream);
		csv_text(each.stream, key);
	}
	fputs("\r\n", each.stream);
}

void each_write_header(struct each each)
{
	if (each.as_csv) {
		write_csv_header(each);
		return;
	}
	fputs("    call   thread", each.stream);
	FOR_EACH(event, each.events->events) {
		SCOPED(free) char *key = text_printable(event->key);
		if (!event->hidden)
			fprintf(each.stream, "  %*s", width_of(event), key);
	}
	fputs("  region\n", each.stream);
}

static void write_csv_call(struct each each, const char *region, const struct ended_call *call)
{
	FILE *stream = each.stream;
	csv_text(stream, region);
	fprintf(stream, ",%" PRIu64 ",%u,%d,%d,%s,%s", call->number, call->depth, call->pid, call->tid, call->ending,
		show_marks(call_marks(each.events, 0, call->marks)).text);
	for (size_t i = 0; i < arrlenu(each.events->events); i++)
		fprintf(stream, ",%s", show_plain(call->totals[i]).text);
	if (each.value_names)
		fprintf(stream, ",%s,%s", show_plain(call->off_cpu.blocked).text,
			show_plain(call->off_cpu.preempted).text);
	FOR_EACH(name, each.value_names) {
		const char *text = "";
		FOR_EACH(value, call->values)
			text = text_equal(value->name, *name) ? value->text : text;
		fputc(',', stream);
		csv_bytes(stream, text);
	}
	fputs("\r\n", stream);
}

void each_write_call(struct each each, const char *region, const struct ended_call *call)
{
	const struct profile *events = each.events;
	if (each.as_csv) {
		write_csv_call(each, region, call);
		return;
	}
	SCOPED(free) char *line = text_format("%8" PRIu64 " %8d", call->number, call->tid);
	SCOPED(free) char *values = values_in_words(call->values);
	struct time_off_cpu off = { call->off_cpu.blocked + call->off_cpu.preempted, call->off_cpu };
	for (size_t i = 0; i < arrlenu(events->events); i++)
		if (event_is_shown(events, i))
			text_append(
				&line, "  %*s", width_of(&events->events[i]),
				show_marked(call->totals[i], events->events[i].unit, call_marks(events, i, call->marks))
					.text);
	text_append(&line, "  %s", region);
	if (call->depth)
		text_append(&line, ", depth %u", call->depth);
	if (!text_equal(call->ending, "returned"))
		text_append(&line, ", %s", call->ending);
	if (values)
		text_append(&line, ": %s", values);
	if (off.total > 0 && !profile_is_translated(events))
		text_append(&line, "; %s", show_off_cpu(off, NAN).text);
	SCOPED(free) char *printable = text_printable(line);
	fprintf(each.stream, "%s\n", printable); // In one piece, as the program may be writing there too.
}

#include "report/calls/each.h"

#include "base/text.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"
#include "report/export/csv.h"

#include <inttypes.h>

enum { NARROWEST_COLUMN = 9 };

static int width_of(const struct profile_event *event)
{
	return (int)GREATER(strlen(event->key), (size_t)NARROWEST_COLUMN);
}

void each_write_header(const struct profile *events, bool as_csv, FILE *stream)
{
	fputs(as_csv ? "region,call,depth,pid,thread,ending,marks" : "    call   thread", stream);
	FOR_EACH(event, events->events) {
		SCOPED(free) char *key = text_printable(event->key);
		if (as_csv) {
			fputc(',', stream);
			csv_text(stream, event->key);
		} else if (!event->hidden) {
			fprintf(stream, "  %*s", width_of(event), key);
		}
	}
	fputs(as_csv ? "\r\n" : "  region\n", stream);
}

static unsigned marks_of(const struct profile *events, size_t event, const struct ended_call *call)
{
	bool is_distorted = profile_is_translated(events) && !event_is_translated(&events->events[event]);
	return call->marks | (is_distorted ? MARK_DISTORTED : 0);
}

static void write_csv_call(const struct profile *events, const char *region, const struct ended_call *call,
			   FILE *stream)
{
	csv_text(stream, region);
	fprintf(stream, ",%" PRIu64 ",%u,%d,%d,%s,%s", call->number, call->depth, call->pid, call->tid, call->ending,
		show_marks(marks_of(events, 0, call)).text);
	for (size_t i = 0; i < arrlenu(events->events); i++)
		fprintf(stream, ",%s", show_plain(call->totals[i]).text);
	fputs("\r\n", stream);
}

void each_write_call(const struct profile *events, const char *region, const struct ended_call *call, bool as_csv,
		     FILE *stream)
{
	if (as_csv) {
		write_csv_call(events, region, call, stream);
		return;
	}
	SCOPED(free) char *name = text_printable(region);
	SCOPED(free) char *line = text_format("%8" PRIu64 " %8d", call->number, call->tid);
	for (size_t i = 0; i < arrlenu(events->events); i++)
		if (event_is_shown(events, i))
			text_append(
				&line, "  %*s", width_of(&events->events[i]),
				show_marked(call->totals[i], events->events[i].unit, marks_of(events, i, call)).text);
	text_append(&line, "  %s", name);
	if (call->depth)
		text_append(&line, ", depth %u", call->depth);
	if (!text_equal(call->ending, "returned"))
		text_append(&line, ", %s", call->ending);
	fprintf(stream, "%s\n", line); // In one piece, as the program may be writing there too.
}

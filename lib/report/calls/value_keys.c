#include "report/calls/value_keys.h"

char *value_key(const struct profile *events, const char *name)
{
	static const char *const fixed[] = { "region", "call",	"depth",   "pid",      "thread",
					     "ending", "marks", "blocked", "preempted" };
	bool is_taken = false;
	for (size_t i = 0; i < COUNT_OF(fixed); i++)
		is_taken |= text_equal(name, fixed[i]);
	FOR_EACH(event, events->events)
		is_taken |= text_equal(name, event->key);
	return text_format("%s%s", is_taken ? "value:" : "", name);
}

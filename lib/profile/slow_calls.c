#include "profile/slow_calls.h"

void shown_values_free(struct shown_value *values)
{
	FOR_EACH(value, values) {
		free(value->name);
		free(value->text);
	}
	arrfree(values);
}

void slow_call_release(struct slow_call *call)
{
	FOR_EACH(entry, call->stack) {
		free(entry->function);
		free(entry->location);
	}
	FOR_EACH(inner, call->inside)
		free(inner->name);
	shown_values_free(call->values);
	arrfree(call->stack);
	arrfree(call->inside);
	arrfree(call->totals);
	free(call->ending);
	free(call->origin);
}

#include "measure/measurer.h"

void measurer_notify(const struct measurer *measurer, const char *text)
{
	const struct measure_listener *listener = &measurer->options.listener;
	if (listener->on_notice)
		listener->on_notice(listener->context, text);
}

void measurer_problem(struct measurer *measurer, const char *text)
{
	if (!strings_contain(measurer->problems, text))
		measurer_notify(measurer, text);
	strings_add_once(&measurer->problems, text);
}

#include "report/html/values.h"

#include "base/containers.h"
#include "base/text.h"
#include "profile/json_output.h"

json_t *page_text(const char *text)
{
	SCOPED(free) char *printable = text ? text_printable(text) : NULL;
	return printable ? json_string(printable) : json_null();
}

json_t *page_texts(char *const *array)
{
	json_t *list = json_array();
	FOR_EACH(text, array)
		json_array_append_new(list, page_text(*text));
	return list;
}

json_t *page_numbers(const double *values, size_t count)
{
	json_t *list = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, json_from_number(values[i]));
	return list;
}

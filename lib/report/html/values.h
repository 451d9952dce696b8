// Text and numbers in the page's data.
#pragma once

#include <jansson.h>

// Control characters are spelled out, as in a terminal. NULL is null.
json_t *page_text(const char *text);
json_t *page_texts(char *const *array);
json_t *page_numbers(const double *values, size_t count);

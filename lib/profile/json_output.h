// Making and writing JSON, for profiles and for reports.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

// Whole numbers have no fraction, and NaN is null.
json_t *json_from_number(double number);
// Bytes that are not UTF-8 are spelled out. NULL is null.
json_t *json_from_text(const char *text);
// For a string of the program's, which bytes_from_spelling gives back.
json_t *json_from_bytes(const char *bytes);
json_t *json_from_marks(unsigned marks);
// For keys that users choose. Takes over `value`.
void json_set_named(json_t *object, const char *name, json_t *value);

// A document is a head and "regions". These are written one by one, each on a line: memory stays small, and so do
// diffs.
void json_write_head(json_t *head, FILE *stream);
void json_begin_regions(FILE *stream); // More members of the head may be printed before this.
// Takes over the object `members`. More members may be printed before the region ends.
void json_begin_region(json_t *members, bool is_first, FILE *stream);
void json_end_region(FILE *stream);
void json_write_end(FILE *stream);

// These write `before` as it is and then one value, for lists so long that building their objects would be slow.
void json_print_number(const char *before, double number, FILE *stream);
void json_print_text(const char *before, const char *text, FILE *stream);
void json_print_value(const char *before, json_t *value, FILE *stream); // Takes over `value`.

// A string of the program's may have any byte but 0. These turn it into UTF-8 and back, so that two strings that differ
// also differ in a file and on the screen. The caller frees the results.
#pragma once

#include <stdbool.h>

// Bytes that are not UTF-8 become \xNN, and so does a backslash that would be taken for the start of such a sequence.
char *spell_bytes(const char *bytes);
char *spell_printable(const char *bytes); // The same, with control characters spelled out too.
// The same again, in quotes if it would otherwise be hard to see where it starts or ends.
char *spell_for_people(const char *bytes);
// Whether a value is a decimal integer.
bool is_whole_number(const char *bytes);
// Undoes each \xNN.
char *bytes_from_spelling(const char *text);

// RFC 4180. The columns are the same whatever was counted, so each event has a row.
#pragma once

#include "report/report.h"

void write_csv(const struct report *report, FILE *stream);
// One field, quoted if need be.
void csv_text(FILE *stream, const char *text);
void csv_bytes(FILE *stream, const char *bytes); // The same for a value of the program's.

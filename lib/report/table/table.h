// A profile for the terminal: a block for each region, or a row for each when there are many.
#pragma once

#include "report/report.h"

void write_table(const struct report *report, FILE *stream);

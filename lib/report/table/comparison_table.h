// A comparison for the terminal.
#pragma once

#include "report/report.h"

void write_comparison_table(const struct report *report, FILE *stream);

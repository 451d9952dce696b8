// Regions as they nest, for the terminal.
#pragma once

#include "report/report.h"

void write_nesting(const struct report *report, FILE *stream);

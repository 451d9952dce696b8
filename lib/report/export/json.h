// A profile with what is derived from it, and a comparison.
#pragma once

#include "report/report.h"

void write_json(const struct report *report, FILE *stream);

// JUnit XML: a test case for each region, which carries its figures, and one for each limit on each region.
#pragma once

#include "report/report.h"

void write_junit(const struct report *report, FILE *stream);

// A top-down breakdown as a tree with bars.
#pragma once

#include "metric/derived.h"
#include "report/report.h"

void write_breakdown(const struct breakdown *breakdown, struct style style, FILE *stream);

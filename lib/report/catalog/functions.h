// Lists of functions. Each takes an array.
#pragma once

#include "region/catalog.h"
#include "report/report.h"

// Names are never shortened, as they are there to be copied.
void write_functions_table(const struct catalog_entry *entries, struct style style, FILE *stream);
// Name, place, size and inlined copies, between tabs and with no heading.
void write_functions_lines(const struct catalog_entry *entries, FILE *stream);
void write_functions_csv(const struct catalog_entry *entries, FILE *stream);
void write_functions_json(const struct catalog_entry *entries, FILE *stream);

// One HTML file that needs nothing else: a fixed page, and the data that its script draws.
#pragma once

#include "report/report.h"

// Made from lib/report/html/page/ by scripts/embed_page.sh: the page before its data, and after.
extern const unsigned char page_start[], page_end[];

void write_html(const struct report *report, FILE *stream);

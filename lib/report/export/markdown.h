// GitHub-flavoured Markdown, for a pull request or a job summary.
#pragma once

#include "report/report.h"

void write_markdown(const struct report *report, FILE *stream);

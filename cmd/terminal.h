// Messages on stderr, and what the terminal can show.
#pragma once

#include "report/report.h"

void terminal_set_quiet(bool quiet);
bool is_capable_terminal(FILE *stream);
struct style terminal_style(FILE *stream, bool verbose);

void say_error(const struct error *err);
// Unless it is quiet.
void say_notice(const char *format, ...) PRINTF_LIKE(1, 2);
char **notices_so_far(void); // A borrowed array. It has those that -q held back too.
// Like a notice, but about what perforate is doing, which the reader of a report need not know.
void say_step(const char *format, ...) PRINTF_LIKE(1, 2);

// A bar on a terminal, from `began` by CLOCK_MONOTONIC. It is gone when `done` reaches `total`.
void show_progress(uint64_t done, uint64_t total, uint64_t began);

// Whether reading the CPU's counters at every crossing would slow the program too much.
#pragma once

#include <stdbool.h>

bool reads_are_costly(double nanoseconds_per_counter);

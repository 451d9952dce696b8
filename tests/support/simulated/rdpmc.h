// rdpmc faults where no real counter is mapped, and is emulated then. Other CPUs have no such emulation.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Of a stopped thread of the program.
bool rdpmc_is_next(pid_t tid);
void rdpmc_emulate(pid_t tid);

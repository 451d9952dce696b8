// What /proc says about processes.
#pragma once

#include <sys/types.h>

// A number from a thread's status file, or -1.
long process_status_number(pid_t tid, const char *name);
// An array of the live children of the array `parents`, apart from those that perforate traces or is made of.
pid_t *processes_untraced_children(const pid_t *parents);

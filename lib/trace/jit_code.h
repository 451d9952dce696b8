// Follows the perf map of one process, which is /tmp/perf-PID.map as that process sees it. Anyone may have put
// anything there. `tid` is always a thread of the process.
#pragma once

#include "binary/perf_map.h"

#include <sys/types.h>

struct jit_code;
// Nothing is read yet, as most processes never run code that has no file.
struct jit_code *jit_code_create(pid_t pid);
void jit_code_destroy(struct jit_code *jit);

// The process runs such code: reads what the map has gained, unless that was done a moment ago.
void jit_code_notice(struct jit_code *jit, pid_t tid);
// Before the process is out of reach: reads it at once, if such code was ever noticed. 0 stands for its first thread.
void jit_code_catch_up(struct jit_code *jit, pid_t tid);
// Process `pid` has run execve. If it is this one, what the map says from now on is about another program.
void jit_code_retire(struct jit_code *jit, pid_t pid);

// As perf_map_find; the name lasts until the next reading.
const char *jit_code_name(const struct jit_code *jit, uint64_t address, uint64_t *start);
bool jit_code_has_names(const struct jit_code *jit);
// Why a file that was there was not used, or not all of it; or NULL. The caller frees it.
char *jit_code_problem(const struct jit_code *jit);

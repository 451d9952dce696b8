// The binaries behind mappings. Opens each file once, however many processes map it, and owns the binaries.
#pragma once

#include "binary/binary.h"
#include "trace/mappings.h"

struct module_cache;
struct module_cache *module_cache_create(void);
void module_cache_destroy(struct module_cache *cache);
// An array of messages, one for each file that has code but could not be read whole.
char **module_cache_problems(const struct module_cache *cache);

// `mapping` is one of the array `mappings`. NULL if its file is no binary that can be measured. *is_executable is set
// if the process was started from it.
struct binary *module_cache_open(struct module_cache *cache, struct task *task, const struct mapping *mappings,
				 const struct mapping *mapping, bool *is_executable);
struct binary *module_cache_vdso(struct module_cache *cache, struct task *task, struct span span);

// Translates hot fragments again, so that each goes on through its branches in the way that they have mostly gone.
// That spares most of the records of a trace, and brings the hot code together. No count depends on it.
#pragma once

#include "count/cache.h"

void routes_improve(struct code_cache *cache, struct code_reader reader, const struct path_table *paths);

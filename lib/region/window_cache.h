// Keeps the plans of a file's windows, as each process that loads the file asks for the same ones.
#pragma once

#include "region/window_plan.h"

struct binary;

// `bin` must outlive it.
struct window_cache;
struct window_cache *window_cache_create(struct binary *bin);
void window_cache_destroy(struct window_cache *cache);

// As window_plan_init would give. It belongs to the cache, and lasts until the next request.
const struct window_plan *window_cache_plan(struct window_cache *cache, const struct window_request *request);

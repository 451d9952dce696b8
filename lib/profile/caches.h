// The simulated caches, as --caches and profiles spell them.
#pragma once

#include "base/error.h"
#include "profile/simulation.h"

#include <jansson.h>

extern const struct cache_model default_caches;

// Changes the parts of `model` that a text such as "l1d=48K:12,line=128" names.
MUST_CHECK struct error *caches_parse(const char *text, struct cache_model *model);
char *caches_text(const struct cache_model *model); // As --caches takes it. The caller frees it.
// Fails if both were simulated, and differently.
MUST_CHECK struct error *caches_check_alike(const struct cache_model *first, const struct cache_model *second);

json_t *json_from_caches(const struct cache_model *model);
MUST_CHECK struct error *caches_read_json(const json_t *object, struct cache_model *model); // `object` may be absent.

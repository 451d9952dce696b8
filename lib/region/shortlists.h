// Finds in one pass which names hold the keys of which specs, so that many specs cost little more than one.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { SHORTEST_LISTED_KEY = 4 };

// Both arguments are arrays. Returns an array that has, for each key, an array of the indexes of the names that hold
// it, in order. Keys shorter than SHORTEST_LISTED_KEY get none.
uint32_t **shortlists_create(const char *const *keys, const char *const *names);
void shortlists_free(uint32_t **lists);

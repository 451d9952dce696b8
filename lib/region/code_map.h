// A function, with the ways by which control can come to each of its instructions.
#pragma once

#include "region/body.h"

struct code_map {
	struct binary *bin;
	struct body body;

	// Private.
	// The indexes of the branches to instruction i are those from sources[first_source[i]] to that of i + 1.
	uint32_t *first_source, *sources;
	uint64_t *fixed_targets;    // array, sorted: where control lands in a way that cannot be redirected
	struct frame_rule *unknown; // array: the frames of indirect jumps whose targets are not known
	uint8_t *verdicts;	    // For each instruction, what has been found out so far.
	bool knows_indirect_targets;
};

// The maps of one file. `bin` must outlive it.
struct code_map_cache;
struct code_map_cache *code_map_cache_create(struct binary *bin);
void code_map_cache_destroy(struct code_map_cache *cache);
DEFINE_SCOPED(code_map_cache_destroy, struct code_map_cache *)
// NULL if no function is known there, or it cannot be decoded. The map lives until the cache is trimmed.
struct code_map *code_map_at(struct code_map_cache *cache, uint64_t address);
// If the maps hold more than `most_insns`, drops them all but the one around `address`.
void code_map_cache_trim(struct code_map_cache *cache, uint64_t address, size_t most_insns);

// Whether it begins as a function does, and all of it is reached by its own direct jumps.
bool code_map_is_ordinary(const struct code_map *map);

// These take the index of an instruction.

// Whether the instruction before it runs on into it, or returns there from a call.
bool code_map_is_fallen_into(struct code_map *map, size_t index);
// The indexes of the function's jumps and branches to it, which can be redirected. Returns how many there are.
size_t code_map_branches_to(const struct code_map *map, size_t index, const uint32_t **out);
// NULL, or how control can come to it by any other way than those two.
const char *code_map_other_entry(struct code_map *map, size_t index);
// Whether one of the function's branches leads to its middle, as to skip a prefix.
bool code_map_is_split(const struct code_map *map, size_t index);
// The padding after it that nothing runs. It may be empty, and may lie beyond the function.
struct span code_map_padding_after(struct code_map *map, size_t index);

// The translated code of one address space, in memory that the program shares and its threads run meanwhile.
#pragma once

#include "count/fragment.h"

enum { CACHE_SIZE = 256 << 20 };

struct code_cache;
// `memory` is perforate's mapping of CACHE_SIZE zeroes, and `address` the program's.
struct code_cache *cache_create(uint8_t *memory, uint64_t address, struct path_table *paths);
void cache_destroy(struct code_cache *cache); // Accepts NULL.

// The fragment at `address`, which is translated now if need be. NULL if that cannot be. Fragments move when more
// are translated.
const struct fragment *cache_fragment_at(struct code_cache *cache, struct code_reader reader, uint64_t address);
// Translates one more of those that may follow it. False if none is left. No thread may have stopped since.
bool cache_translate_ahead(struct code_cache *cache, struct code_reader reader);
// The one that runs at `address`, if that is constant code and has been translated. Otherwise NULL.
const struct fragment *cache_find(const struct code_cache *cache, uint64_t address);
// Replaces such a one. Jumps to it take a detour until the second function, which mends those of the replacements.
void cache_reroute(struct code_cache *cache, struct code_reader reader, uint64_t address, struct fragment_route route);
void cache_shorten_links(struct code_cache *cache);
bool cache_is_full(const struct code_cache *cache);
// Lets indirect jumps find it.
void cache_list(struct code_cache *cache, const struct fragment *fragment);
// No thread will enter the present translations of `span` again.
void cache_forget(struct code_cache *cache, struct span span);
// The same for those of constant code that is no longer what was translated. Returns whether there were any.
bool cache_forget_changed(struct code_cache *cache, struct code_reader reader, struct span span);

// Makes it ready for another process, which is to map it at the same address. The translations of each file are then
// out of reach until that process turns out to have the same file in the same place. False if it is of no use to one.
bool cache_retire(struct code_cache *cache);

// The program's address of an offset in a fragment.
uint64_t cache_address(const struct code_cache *cache, const struct fragment *fragment, size_t offset);
bool cache_holds(const struct code_cache *cache, uint64_t pc); // Accepts NULL.
// For a pc that it holds. The fragment is NULL in code that all share.
struct fragment_place cache_place(const struct code_cache *cache, uint64_t pc, const struct fragment **fragment);
const struct fragment *cache_fragments(const struct code_cache *cache); // An array, by id.

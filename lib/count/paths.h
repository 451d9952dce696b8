// The pieces of code that have been translated, and the paths through them. All the processes of a run give the same
// code the same numbers, wherever they have loaded it.
#pragma once

#include "arch/translate.h"
#include "base/address_map.h"
#include "count/functions.h"
#include "simulate/path_model.h"

// The instructions of a fragment.
struct code_piece {
	uint64_t address; // Relative to its file.
	uint64_t bias;	  // The table keeps it only for a simulation, which needs the real addresses.
	struct binary *binary;
	const struct jit_code *jit;
	uint64_t followed; // As in its shape.
	uint16_t size, count;
	uint32_t function;
	uint32_t stub;	 // The function of its last instructions, if they are a PLT stub's.
	uint8_t stub_at; // The index of the first of those, or 0.
	bool is_entry;
	bool is_uncounted; // A return, which is counted at its crossing.
	bool is_stepped;   // It was run in place, and has one plain path.

	// Set by the table.
	uint32_t first_path, path_count;
	uint32_t first_instruction; // The simulation's number for it, or 0.
	struct code_piece *next;    // At the same address.
	uint8_t bytes[];	    // Of one instruction after the other.
};

enum path_flag { PATH_AT_ENTRY = 1, PATH_IN_STUB = 2 };

struct path_facts {
	uint32_t function;
	uint8_t kind, flags;
};

// All that the loop through which the traces pass needs of a path, as each cache line shows there.
struct path_digest {
	uint64_t work;	   // Its instructions, and in the high half its branches.
	uint32_t function; // For a stub, no function's number.
	uint32_t count;	   // For the set of regions that recent_counts has chosen.
};

struct code_path {
	const struct code_piece *piece;
	struct fragment_path path;
	bool is_counted; // False for a return that is counted at its crossing.
	bool are_steps;	 // Its count is that of a rep instruction's steps.
};

// Number 0 is no path. That of a rep instruction is followed by one for its steps.
struct path_table {
	struct path_facts *facts;    // array
	struct path_digest *digests; // array
	struct code_path *paths;     // array
	struct function_table *functions;

	struct cache_model caches; // All 0 without a simulation.
	struct model_table models;

	// Private.
	struct address_map pieces;
	struct pool piece_memory;
	struct {
		uint64_t key;
		uint32_t value;
	} * prefixes; // map
};

// It leaves room for those of threads that are stopped within a fragment.
enum { MOST_PATHS = (1 << (RECORD_LENGTH_SHIFT - RECORD_KIND_BITS)) - (1 << 20) };

void paths_init(struct path_table *table);
void paths_release(struct path_table *table);
// The table's own copy. If it is new, its paths must be added before any other's.
const struct code_piece *paths_find_piece(struct path_table *table, const struct code_piece *piece,
					  const uint8_t *bytes);
// One for its probe, and then one for each exit. Nothing is done if it has them.
void paths_add_exits(struct path_table *table, const struct code_piece *piece, const struct insn *insns,
		     const struct fragment_layout *layout);
// That of an exit, if the path is one. Otherwise, or if the piece `is_uncounted` and `counts`, it has no record of its
// own.
uint32_t paths_find(struct path_table *table, const struct code_piece *piece, struct fragment_path path, bool counts);
// The first `count`, with addresses that are `bias` above the piece's.
void piece_decode(const struct code_piece *piece, uint64_t bias, size_t count, struct insn *insns);
// A bit for each of its instructions that is a branch, and was taken.
static inline uint64_t path_taken(const struct code_path *path)
{
	uint64_t last = UINT64_C(1) << path->path.length >> 1;
	return last ? (path->piece->followed & (last - 1)) | (path->path.taken ? last : 0) : 0;
}

// The instruction with which a path has made its call, or with which it ends. It has a length.
struct insn path_site(const struct code_path *path);

// Fragments: which instructions go into one, and what is kept of it.
#pragma once

#include "count/paths.h"
#include "region/site.h"

// Where some code comes from.
struct code_origin {
	struct span span;	    // All of which is alike.
	struct binary *binary;	    // NULL if it was made at run time.
	const struct jit_code *jit; // What may name it then.
	uint64_t bias;
	bool may_change, is_readable;
	bool is_writable; // So an instruction may change the next.
};

struct fragment;

// The program's code, as it is without breakpoints.
struct code_reader {
	// False if the code there cannot run.
	bool (*origin)(void *context, uint64_t address, struct code_origin *out);
	size_t (*read)(void *context, uint64_t address, size_t size, uint8_t *out); // Returns how many it could.
	bool (*decode)(void *context, uint64_t address, uint64_t end, struct insn *out);
	// Whether there is a probe at `address`. If so, and unless it is NULL, describes that in *out.
	bool (*probe)(void *context, uint64_t address, struct fragment *out);
	uint64_t *(*list_probes)(void *context, struct span span); // An array, which the caller frees.
	void *context;
};

// What a probe's crossing comes to where nothing rare has happened.
enum usual_crossing { USUAL_NOT, USUAL_ENTRY, USUAL_RETURN, USUAL_ACTIONS };

struct fragment {
	uint64_t address;
	struct fragment_shape shape;
	const struct site *site; // Or NULL.
	size_t action_count;	 // A site may gain more.
	const struct code_piece *piece;
	uint64_t bias;
	struct span mapping; // Of its origin. Empty if the code may change.
	bool is_scattered;   // Its instructions do not all lie side by side.
	bool swaps_context;  // Its probe is that hook too.
	uint8_t usual;
	int32_t frame_offset; // For a usual crossing: from fp if the shape uses that, and otherwise from sp.

	// Set by the cache.
	uint32_t offset; // Of its translation.
	uint32_t first;	 // The id of the first fragment at its address.
	uint16_t chain, entry, body, syscall, past_syscall;
	uint32_t file; // 1 more than its index among the cache's, or 0 for code that may change.
	bool is_void, is_listed;
	uint8_t routings; // How often the fragment at its address has been given a route.
};

// The way that a hot fragment is to take. Zeroed, there is none.
struct fragment_route {
	uint64_t followed;
	size_t count; // Of its instructions.
};

// Fills in *out but for what the cache sets and the numbers in its shape, and `insns`. False if not even the first
// instruction can be translated.
bool fragment_form(struct code_reader reader, struct path_table *paths, uint64_t address, struct fragment_route route,
		   struct fragment *out, struct insn insns[MAX_FRAGMENT_INSNS]);
// Where the instructions lie. Returns the number of spans.
size_t fragment_spans(const struct insn *insns, size_t count, struct span spans[MAX_FRAGMENT_INSNS]);
bool fragment_overlaps(const struct fragment *fragment, struct span span);
// Whether both have the same probe, or none.
bool fragment_probes_match(const struct fragment *a, const struct fragment *b);
// Whether the code is still what was translated.
bool fragment_is_current(struct code_reader reader, const struct fragment *fragment);

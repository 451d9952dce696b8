// A function, with all the places in it where control can land.
#pragma once

#include "arch/stub.h"
#include "region/body.h"

struct code_map {
	struct binary *bin;
	struct body body;
	uint64_t *landings;	    // array, sorted
	struct frame_rule *unknown; // array: the frames of indirect jumps whose targets are not known
	struct span *gaps;	    // array: padding, in and around the function, that nothing runs
	bool has_one_way_out;	    // Set by the user: a window may hold a branch only as its last instruction.
	struct span near;	    // Private.
};
void code_map_open(struct binary *bin, uint64_t address, struct code_map *out);
void code_map_release(struct code_map *map);

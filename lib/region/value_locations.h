// Turns DWARF's locations into value code.
#pragma once

#include "binary/locations.h"
#include "region/prologue.h"

// Where the code will run.
struct viewpoint {
	struct binary *binary;
	struct unit *unit;
	Dwarf_Die function; // The one whose frame it is.
	struct code_point point;
	uint64_t site;
	bool is_go;
	const struct prologue *prologue; // At a function's first instruction. Otherwise NULL.
};

struct located {
	struct fragment *place; // array, which the caller frees
	// At a function's entry: what the prologue stores in the slots that DWARF names in the caller's frame. `place`
	// has those slots themselves, which is right if the caller has filled them.
	struct fragment *homed; // array, which the caller frees
	bool is_from_list;
	bool is_in_frame; // Some of it is.
	bool is_thread_local;
};

struct located locate_variable(const struct viewpoint *viewpoint, Dwarf_Die *variable, uint64_t size);
void located_release(struct located *located);

// The DWARF expression that says where a variable is at one instruction. libdw's reader of location lists can follow
// neither the split units that are opened here, nor gcc's views.
#pragma once

#include "binary/units.h"

// gcc numbers the points in the source that share one address. These stand in where the number is not known.
enum { FIRST_VIEW = -1, LAST_VIEW = -2 };

struct code_point {
	uint64_t address;
	int64_t view;
};

struct location {
	struct cursor expression;
	bool is_from_list; // Otherwise it is for the whole scope, and may not hold yet at its start.
};

// `name` is DW_AT_location or DW_AT_frame_base. False if there is none at that point.
bool unit_location(struct binary *bin, struct unit *unit, Dwarf_Die *die, unsigned name, struct code_point point,
		   struct location *out);
// The address that DW_OP_addrx stands for.
bool unit_indexed_address(struct binary *bin, struct unit *unit, uint64_t index, uint64_t *out);

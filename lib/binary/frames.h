// What unwind tables say: where functions lie, where their frames are, and where exceptions land.
#pragma once

#include "binary/binary.h"
#include "binary/frame_rule.h"

// All that the tables say about `address`, or NULL. The caller frees it.
Dwarf_Frame *binary_frame_at(struct binary *bin, uint64_t address);
struct frame_rule binary_frame_rule(struct binary *bin, uint64_t address);
// The rule at a function's first instruction, and at its returns.
struct frame_rule frame_rule_at_entry(void);

bool binary_frame_span(struct binary *bin, uint64_t address, struct span *out);
// Where the first entry after `address` starts, or UINT64_MAX.
uint64_t binary_next_frame_start(struct binary *bin, uint64_t address);

struct landing_pad {
	struct span calls;
	uint64_t address;
};
// Appends those of the code around `address` to the array *pads.
void binary_landing_pads(struct binary *bin, uint64_t address, struct landing_pad **pads);

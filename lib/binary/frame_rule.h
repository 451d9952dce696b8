// The canonical frame address (CFA) at one instruction: a register plus an offset, or the word stored there.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct frame_rule {
	bool known;
	bool indirect;
	bool outermost;		    // There is no caller.
	bool fp_saved;		    // The caller's frame pointer is at the CFA plus fp_offset.
	uint8_t reg;		    // By its DWARF number.
	bool return_is_in_register; // Otherwise it is at the CFA plus return_offset.
	int32_t offset, fp_offset, return_offset;
};

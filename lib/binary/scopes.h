// The entries of DWARF that hold an instruction: its function, and the blocks and inlined copies within that.
#pragma once

#include "binary/units.h"

struct scopes {
	struct unit *unit;
	Dwarf_Die *entries; // array, the function first. NULL if DWARF does not describe it. The caller frees it.
};

struct scopes binary_scopes_at(struct binary *bin, uint64_t address);
// The same for a statement, whose first instruction may lie in copies that it is not a part of. Those are left out.
struct scopes binary_scopes_of_row(struct binary *bin, const struct row *row);
// Whether an entry is the function or a copy of another, and neither a block nor a half of the function around it.
bool scope_is_frame(const struct scopes *scopes, size_t index);
// The function alone. False if DWARF does not describe it. `*entry` is its first instruction.
bool binary_function_entry_at(struct binary *bin, uint64_t address, struct unit **unit, Dwarf_Die *die,
			      uint64_t *entry);

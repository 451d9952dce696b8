// Finds where a call's parameters are as it begins, and where its result will be.
#pragma once

#include "region/opening.h"
#include "region/signature.h"
#include "region/value_locations.h"

struct call_view {
	const struct opening *opening;
	struct viewpoint viewpoint; // Its unit is NULL without DWARF.
	Dwarf_Die *scopes;	    // array: the entries whose variables are in sight, the outermost first
	struct signature signature; // Of a range, that of the function around it, with no place for anything.
	const struct convention *convention;
	bool has_own_registers; // argN and retval are simply the convention's registers, unless a type says more.
	bool keeps_convention;	// No optimiser can have changed which parameter is in which of them.
	bool is_result_sure;	// No optimiser can have dropped it unseen.
	struct prologue prologue;
};

// `opening` must outlive it, and it must not move.
void call_view_open(const struct opening *opening, struct call_view *out);
void call_view_release(struct call_view *view);

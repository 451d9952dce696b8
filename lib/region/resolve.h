// Resolves the specs in each file that is loaded.
#pragma once

#include "region/regions.h"

enum binary_role {
	ROLE_PROGRAM, // The one that the user ran or attached to.
	ROLE_OTHER_PROGRAM,
	ROLE_LIBRARY,
	ROLE_VDSO, // Searched only when it is named: its functions have the names of the wrappers that call them.
};

// Resolves every spec in `bin`, the first time that it is asked. The plan belongs to the set; `bin` must outlive both.
struct site_plan *region_set_plan(struct region_set *set, struct binary *bin, enum binary_role role);
// Looks for the specs that are still missing in the debug files of a system library.
void region_set_search_deeper(struct region_set *set, struct site_plan *plan);

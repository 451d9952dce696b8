// What is kept from one run of a program to the next, and what has been said about it. Private to lib/measure.
#pragma once

#include "measure/options.h"
#include "region/regions.h"

struct measurer {
	struct measure_options options;
	char *path; // Of the program; NULL for an attach.
	bool is_script, names_checked, has_told_read_cost;
	struct region_set *regions;
	struct module_cache *modules;
	struct event_channels *channels; // array, by event of the profile
	struct {
		char *key;
		bool value;
	} * traps;	 // map: the sites that trap though patches are wanted, with why
	char **problems; // array: all that has been said so far
};

void measurer_notify(const struct measurer *measurer, const char *text);
// Says it once, and keeps it for the profile.
void measurer_problem(struct measurer *measurer, const char *text);

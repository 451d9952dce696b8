// Profiles and comparisons, written for people and for programs.
#pragma once

#include "compare/gate.h"

struct style {
	size_t width; // Of the terminal; 0 for no limit.
	bool color, unicode;
	bool verbose; // Nothing is left out of a long table.
};

// All of it is borrowed.
struct report {
	const struct profile *profile;	     // The new side, in a comparison.
	const struct comparison *comparison; // Or NULL.
	const struct gate_result *gates;     // array
	char **notices;			     // array: what the terminal was told while the program ran
	struct style style;
	bool as_tree;	  // A table shows the regions as they nest.
	bool keeps_order; // A table does not put the slowest region first.
	bool lists_all;	  // Functions and groups in Markdown, where thousands would not fit a pull request.
	bool shows_notes; // Those of the whole run, which a live run has given already.
};

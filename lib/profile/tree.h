// Regions as they nest.
#pragma once

#include "base/containers.h"

// The calls of a region that were made inside the same other regions. One that calls itself stays one node.
struct tree_node {
	char *region;
	double parent; // The index of an earlier node, or NaN.
	double calls;
	double *totals, *selves; // arrays, by event. A self is the total less those of the children.
};

void tree_free(struct tree_node *tree);
void tree_find_selves(struct tree_node *tree);

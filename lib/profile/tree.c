#include "profile/tree.h"

#include <math.h>

void tree_free(struct tree_node *tree)
{
	FOR_EACH(node, tree) {
		free(node->region);
		arrfree(node->totals);
		arrfree(node->selves);
	}
	arrfree(tree);
}

// A range may outlast the region in which it began.
void tree_find_selves(struct tree_node *tree)
{
	FOR_EACH(node, tree) {
		arrfree(node->selves);
		node->selves = COPY_OF(node->totals);
		for (size_t i = 0; !isnan(node->parent) && i < arrlenu(node->totals); i++) {
			double *self = &tree[(size_t)node->parent].selves[i];
			*self = *self < node->totals[i] ? 0 : *self - node->totals[i];
		}
	}
}

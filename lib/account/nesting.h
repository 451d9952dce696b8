// The tree of regions as they nest, over all threads. Private to lib/account.
#pragma once

#include "account/scaled_sum.h"
#include "account/state.h"
#include "profile/tree.h"

enum { ROOT_NODE = 0, NO_NODE = UINT32_MAX };

struct nesting;
// `settings` is borrowed.
struct nesting *nesting_create(const struct account_settings *settings);
void nesting_destroy(struct nesting *nesting);
// The node of `region` inside `parent`, or NO_NODE past the limits.
uint32_t nesting_child(struct nesting *nesting, uint32_t parent, uint32_t region);
// Adds a thread's node, with what its `events` lead to.
void nesting_add(struct nesting *nesting, uint32_t node, const struct call_node *from, const uint64_t *events);
void nesting_note_cut(struct nesting *nesting);
// Replaces a node's *total, if its region's is only an estimate, with a part of that.
struct apportioner {
	void (*apportion)(const void *context, uint32_t region, size_t event, uint64_t time, uint64_t calls,
			  double *total);
	const void *context;
};
bool nesting_result(const struct nesting *nesting, const char *const *names, struct apportioner apportioner,
		    struct tree_node **tree);

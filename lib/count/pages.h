// Copies of the pages of a process's code, as they are without breakpoints.
#pragma once

#include "base/address_map.h"
#include "base/containers.h"

enum { CODE_PAGE_SIZE = 4096 };

struct code_page {
	uint64_t address;
	uint64_t code;	// An address in it that was asked for.
	uint64_t epoch; // When it was read.
	bool is_readable, is_constant;
	uint8_t bytes[CODE_PAGE_SIZE];
};

// They go with a cache from process to process. Zeroed, it is empty.
struct code_pages {
	struct address_map by_address;
	struct code_page **all; // array
	struct code_page *latest;
	uint64_t epoch;		 // Changes at each stop.
	uint64_t constant_since; // The epoch since which no change of constant code can have gone unannounced.
};

// It is made if it is new, and has then not been read.
struct code_page *pages_find(struct code_pages *pages, uint64_t address);
void pages_release(struct code_pages *pages);

static inline bool page_is_fresh(const struct code_pages *pages, const struct code_page *page)
{
	return page->epoch > (page->is_constant ? pages->constant_since : pages->epoch);
}

static inline void pages_distrust(struct code_pages *pages)
{
	pages->constant_since = ++pages->epoch;
}

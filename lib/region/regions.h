// The regions of one run, and the sites that they have in each file.
#pragma once

#include "region/site.h"
#include "region/spec.h"

struct region {
	char *name;
	size_t spec;	// The first that asked for it.
	char *location; // "file.c:12", or NULL.
	char **files;	// array: the binaries that hold it
	char **aliases; // array: other functions that have the same body, and whose calls count too
	char **notes;	// array: what a reader must know of how it is measured
	size_t bodies, inlined_copies;
	size_t copies_missed;  // Inlined copies in code that could not be followed.
	char *debug_problem;   // Debug information that may describe more of it, and cannot be read. Or NULL.
	bool may_be_in_header; // So files that do not name it may have inlined it.
	struct {
		char *key;
	} * alias_set; // map, of the strings in `aliases`. Private to lib/region.
};

struct request {
	struct spec spec;
	bool found;
	bool file_seen;	       // The file after @ was loaded.
	struct error *problem; // Why it does not resolve in the place where it evidently belongs.
	char *debug_problem;   // The first that hid a part of some file from the search. Or NULL.
};

// An ifunc, whose body is known only once its resolver has run.
struct ifunc {
	uint64_t resolver;
	char *symbol;
	uint32_t region;
};

struct site_plan {
	struct binary *binary;
	struct {
		uint64_t key;
		struct site *value;
	} * sites;	       // map, by address. Sites are only added, and never move.
	struct site **changed; // array: each time that one has gained an action after its first
	struct ifunc *ifuncs;  // array
	struct window_cache *windows;
	bool is_program; // The file that the user ran.
	bool searched_deeper;

	// Private to lib/region.
	uint32_t **shortlists; // For each request, the functions that it may match. NULL until they are needed.
	unsigned shortlists_version;
};

struct scope_key {
	const struct binary *binary;
	uint64_t kind, first, second;
};

struct region_set {
	struct request *requests; // array
	struct region *regions;	  // array
	bool exclude_clones;

	// Private to lib/region.
	struct site_plan **plans;   // array
	struct value_table *values; // NULL if none is wanted.
	struct {
		char *key; // The region's own.
		uint32_t value;
	} * by_name; // map
	struct {
		char *key; // The spec's own name.
		size_t value;
	} * requests_by_name; // map
	struct {
		struct scope_key key;
	} * scopes; // map
};

struct region_set *region_set_create(void);
void region_set_destroy(struct region_set *set);
DEFINE_SCOPED(region_set_destroy, struct region_set *)
// All specs come before the first plan. A repeated one is ignored.
MUST_CHECK struct error *region_set_add(struct region_set *set, const char *text, const char *delimiter);

// The index of the region of that name, which is added if it is new.
uint32_t region_named(struct region_set *set, const struct request *request, const char *name);
// Takes over `problem`. Only the first is kept.
void request_fails(struct request *request, struct error *problem);

// Keeps a copy of the first problem in `*kept`. Accepts NULL.
void note_debug_problem(char **kept, const char *problem);
// Why calls of the region may be missing for want of debug information that is there, or NULL.
const char *region_debug_problem(const struct region_set *set, const struct region *region);

// An array of the plans made so far.
struct site_plan **region_set_plans(const struct region_set *set);

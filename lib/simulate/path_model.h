// What the simulation does each time that a thread has taken one path, worked out from the path's instructions.
#pragma once

#include "arch/accesses.h"
#include "arch/translate.h"
#include "base/pool.h"
#include "profile/simulation.h"
#include "simulate/predictor.h"

enum { FIXED_COUNT_BITS = 20 };

// A fetch or an access, in full.
struct modelled_access {
	struct recorded_access recorded;
	uint32_t instruction;
	bool is_fetch;
};

// Stands for one access, or for several in a row that lie within the size of a line. They are all in one line if the
// sum of the record's word and the displacement is less than `room` above its start.
struct hit_test {
	uint64_t displacement;
	uint16_t room, at;
	uint16_t first, last; // The indexes of its accesses among the details. Fetches may lie between them.
};

// What only the runs of a path that miss need.
struct path_details {
	uint8_t repetition; // The slowness of a repeated instruction, or 0.
	size_t count;
	struct modelled_access accesses[];
};

struct test_counts {
	uint8_t data, lines;
};

// Instructions go by numbers that the user chooses, and that follow each other. The lines of code follow the tests.
struct path_model {
	uint16_t length; // Of its record, in words.
	struct test_counts counts;
	uint8_t branch_count;
	bool has_target; // It ends with an indirect jump or call, whose target is the last word.
	uint8_t last_place;
	uint64_t fixed; // The loads, stores and cycles of every run, from the low bits up.
	uint32_t first_instruction, jump_address;
	struct path_details *details;
	uint8_t branch_codes[MAX_FRAGMENT_EXITS];
	uint8_t branch_places[MAX_FRAGMENT_EXITS]; // Among its instructions.
	struct hit_test tests[];
};

struct path_source {
	const struct insn *insns; // At the addresses that they run at.
	size_t length;
	uint64_t taken;	  // A bit for each that is a branch, which was.
	bool has_record;  // Without one, only its fetches are simulated.
	bool is_left_out; // Nothing of it is.
	uint32_t first_instruction;
};

// Of a run. Models lie side by side, apart from their details, so that the busy ones take few pages.
struct model_table {
	struct path_model **by_path; // array, which may be short or have NULL
	uint32_t instruction_count;  // Of those that have been given numbers, which start at 1.
	struct pool memory, details;
};

struct path_model *path_model_create(const struct path_source *source, const struct cache_model *caches,
				     struct model_table *table);
void model_table_release(struct model_table *table);

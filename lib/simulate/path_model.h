// What the simulation does each time that a thread has taken one path, worked out from the path's instructions.
#pragma once

#include "arch/accesses.h"
#include "arch/translate.h"
#include "profile/simulation.h"
#include "simulate/predictor.h"

enum { PART_WORDS = 8, USUAL_BRANCHES = 3, FIXED_COUNT_BITS = 20 };

// The tests of a model come in parts of one size, so that copying most takes no loop. A word of the record hits if its
// sum with its displacement is less than `room` above the start of a line. So that tells its size too, unless it is 0,
// for a word that needs its details.
struct model_part {
	uint64_t displacements[PART_WORDS];
	uint8_t room[PART_WORDS];
};

// What a word of the record stands for, in full. One of size 0 stands for no access.
struct modelled_word {
	struct recorded_access recorded;
	uint32_t instruction;
	bool is_fetch;
};

// What few runs of a path need.
struct path_details {
	uint8_t repetition;			    // The slowness of a repeated instruction, or 0.
	struct branch branches[MAX_FRAGMENT_EXITS]; // All of them.
	struct modelled_word words[];
};

// Instructions go by numbers that the user chooses, and that follow each other.
struct path_model {
	uint32_t last_instruction;
	uint16_t length; // Of its record, in words.
	uint8_t branch_count;
	bool has_target; // It ends with an indirect jump or call, whose target is the last word.
	uint64_t fixed;	 // The loads, stores and cycles of every run, from the low bits up.
	struct path_details *details;
	uint64_t jump_address;
	struct branch branches[USUAL_BRANCHES];
	struct model_part parts[];
};

struct path_source {
	const struct insn *insns; // At the addresses that they run at.
	size_t length;
	uint64_t taken;	  // A bit for each that is a branch, which was.
	bool has_record;  // Without one, only its fetches are simulated.
	bool is_left_out; // Nothing of it is.
	uint32_t first_instruction;
};

struct path_model *path_model_create(const struct path_source *source, uint32_t line);
void path_model_destroy(struct path_model *model); // Accepts NULL.

// What the simulation does each time that a thread has taken one path, worked out from the path's instructions.
#pragma once

#include "arch/accesses.h"
#include "arch/translate.h"
#include "profile/simulation.h"
#include "simulate/predictor.h"

enum { PART_WORDS = 8, PART_BRANCHES = 3, LONGEST_RECORD_WORDS = LONGEST_RECORD / sizeof(uint64_t) };
enum { FIXED_COUNT_BITS = 20 };

// A model comes in parts of one size, so that copying most takes no loop.
struct model_part {
	// For each word of the record. It hits if the sum of the two is less than `room` above the start of a line.
	uint64_t displacements[PART_WORDS];
	uint8_t room[PART_WORDS];
	struct branch branches[PART_BRANCHES];
};

// What a word of the record stands for, in full. One of size 0 stands for no access.
struct modelled_word {
	struct recorded_access recorded;
	uint32_t instruction;
	bool is_fetch;
};

// Instructions go by numbers that the user chooses, and that follow each other.
struct path_model {
	uint16_t length;    // Of its record, in words.
	uint16_t target_at; // Of an indirect jump or call. Without one it is `length`.
	uint8_t part_count, branch_count;
	uint8_t repetition; // The slowness of a repeated instruction, or 0.
	uint32_t last_instruction, last_address;
	uint64_t fixed; // The loads, stores and cycles of every run, from the low bits up.
	struct modelled_word *words;
	struct model_part parts[];
};

struct path_source {
	const struct insn *insns; // At the addresses that they run at.
	size_t length;
	bool taken;	  // The last is a branch, which was.
	bool has_record;  // Without one, only its fetches are simulated.
	bool is_left_out; // Nothing of it is.
	uint32_t first_instruction;
};

// One block, for free.
struct path_model *path_model_create(const struct path_source *source, uint32_t line);

// The memory that an instruction reads and writes, and how slow it is. For the simulation, so a port that does not
// translate needs none of it.
#pragma once

#include "arch/arch.h"

enum { MAX_ACCESSES = 2, ACCESS_NO_REGISTER = 0xff };

// The address is base + (index << shift) + displacement, with the registers as they are before the instruction.
struct access {
	int64_t displacement; // The whole address, if that is relative to the pc.
	uint16_t size;
	uint8_t base, index, shift; // Registers have the numbers that encode them.
	bool is_store;		    // One that reads first is a load.
	bool is_thread_local;	    // The thread pointer is added.
	bool is_narrow;		    // The sum is cut to 32 bits.
	// A gather or a scatter has a vector of indexes, and makes an access for each lane that its mask enables.
	uint8_t lanes, index_size, mask;
	bool mask_is_vector; // With elements of `size`, whose signs count. Otherwise it has a bit for each lane.
};

enum slowness {
	SLOW_NOT,
	SLOW_DIVISION, // Or a square root.
	SLOW_ATOMIC,   // Or a fence.
	SLOW_MICROCODE,
	SLOW_SYSCALL,
	SLOW_BULK_STRING, // A repeated copy or fill, which moves many bytes at a time.
	SLOW_STRING,	  // Any other repeated instruction.
	SLOWNESS_COUNT,
};

// In the order in which they are made. For a repeated instruction they are those of its first step. A masked vector
// counts whole, and a prefetch is no access.
size_t arch_accesses(const struct insn *insn, struct access out[MAX_ACCESSES]);
enum slowness arch_slowness(const struct insn *insn);

// Of the first sixteen general registers. It errs towards changes.
struct register_effect {
	uint16_t changed; // A bit for each.
	uint8_t moved;	  // The one that `distance` is added to before that.
	int32_t distance;
};
struct register_effect arch_register_effect(const struct insn *insn);

// For a simulation, words of 64 bits follow the struct record. Before each instruction, translated code stores there
// the part of an address that is not constant, unless an earlier word tells it. Places in a record are indexes of
// words.
struct recorded_access {
	struct access access;	      // Its displacement is what the word lacks.
	uint16_t at;		      // 0 for a constant address.
	uint16_t indexes_at, mask_at; // With lanes. These are more words.
	bool is_stored;		      // The word is its own.
};

// At a fragment's start, all but `line` is 0.
struct record_plan {
	uint32_t line; // Its size.
	uint64_t fetched_line;
	struct {
		uint16_t at; // 0 if no word tells the register.
		int64_t distance;
	} registers[16];
	uint16_t length;    // Of the record so far. The rest is of the latest instruction.
	bool enters_line;   // Of code.
	uint16_t target_at; // Of an indirect jump or call, or 0.
	size_t access_count;
	struct recorded_access accesses[MAX_ACCESSES];
};

// Goes on to the fragment's next instruction.
void arch_plan_record(const struct insn *insn, struct record_plan *plan);
// For the record of a repeated instruction: whether it steps towards lower addresses.
bool arch_recorded_backwards(const uint64_t *record);

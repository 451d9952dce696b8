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

// For a simulation, a record has a word of 64 bits for each line of code that its path enters and for each access, in
// their order. Before each instruction, translated code stores there the part of the address that is not constant.
// The first word, that of the first fetch, is the struct record instead. Places in a record are indexes of words.
struct recorded_access {
	struct access access; // Its displacement is what the word lacks.
	uint16_t at;
	uint16_t indexes_at, mask_at; // With lanes. These are more words.
};

// At a fragment's start, all but `line` is 0.
struct record_plan {
	uint32_t line; // Its size.
	uint64_t fetched_line;
	uint16_t length; // Of the record so far. The rest is of the latest instruction.
	uint16_t fetch_at, fetch_count;
	uint16_t target_at; // Of an indirect jump or call, or 0.
	size_t access_count;
	struct recorded_access accesses[MAX_ACCESSES];
};

// Goes on to the fragment's next instruction.
void arch_plan_record(const struct insn *insn, struct record_plan *plan);
// For the record of a repeated instruction: whether it steps towards lower addresses.
bool arch_recorded_backwards(const uint64_t *record);

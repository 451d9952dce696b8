// What the first instructions of a function put into its frame. Without optimisation, DWARF names only a parameter's
// slot there, which is empty at the entry. This tells what will fill it.
#pragma once

#include "arch/convention.h"
#include "binary/binary.h"
#include "region/value_expression.h"

// In terms of the entry: a register plus an offset, or the bytes at that address.
struct traced_word {
	uint8_t reg;
	uint8_t size; // How many of its bytes are known. 0 if none is.
	bool is_loaded;
	int64_t offset;
};

struct frame_store {
	int64_t offset; // From the canonical frame address.
	uint8_t size;
	struct traced_word word;
};

struct prologue {
	struct frame_store *stores; // array, in their order
	struct traced_word sp, fp;  // Once the frame is set up.
};

void prologue_trace(struct binary *bin, uint64_t entry, const struct convention *convention, struct prologue *out);
void prologue_release(struct prologue *prologue);

// How far the stack pointer or the frame pointer will be from the canonical frame address. False if that is not known.
bool prologue_frame_offset(const struct prologue *prologue, uint64_t dwarf_number, int64_t *out);
// Adds to `place`, from `at` on, what is first stored in so many bytes of the frame.
void prologue_place(const struct prologue *prologue, int64_t offset, uint64_t size, uint64_t at,
		    struct fragment **place);

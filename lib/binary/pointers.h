// Addresses that a file holds as data. Some linkers leave such a word 0, and put its value only in a relocation.
#pragma once

#include "binary/binary.h"

// Reads the words from `address` on, as they are if the file is loaded at its link-time address. Those that the file
// does not hold are 0.
void binary_read_pointers(const struct binary *bin, uint64_t address, size_t count, uint64_t *out);
// An array of the addresses of the writable words that hold `target`. The caller frees it.
uint64_t *binary_pointers_to(const struct binary *bin, uint64_t target);

// A word that the loader fills with a function's address.
struct code_pointer {
	uint64_t slot;
	uint64_t resolver;  // Of an ifunc in this file, or 0.
	const char *symbol; // Otherwise.
};
// The caller frees the array.
struct code_pointer *binary_code_pointers(const struct binary *bin);

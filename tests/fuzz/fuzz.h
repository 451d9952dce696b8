// The fuzz targets. All are in one program, and $FUZZ_TARGET picks one.
#pragma once

#include "base/containers.h"
#include "base/error.h"
#include "base/text.h"

#include <stdio.h>

// Unlike assert, it stays under NDEBUG.
#define REQUIRE(condition)                                                                                             \
	((condition) ? (void)0                                                                                         \
		     : (void)(fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), abort()))

// Frees `err`, which must have something to say. True if there was one.
bool refused(struct error *err);
// Cuts the first line off *text, and returns it.
const char *take_line(char **text);

void fuzz_specs(const uint8_t *data, size_t size);
void fuzz_values(const uint8_t *data, size_t size);
void fuzz_events(const uint8_t *data, size_t size);
void fuzz_metrics(const uint8_t *data, size_t size);
void fuzz_limits(const uint8_t *data, size_t size);
void fuzz_profiles(const uint8_t *data, size_t size);
void fuzz_gopclntab(const uint8_t *data, size_t size);
void fuzz_instructions(const uint8_t *data, size_t size);
void fuzz_elf(const uint8_t *data, size_t size);

// libFuzzer's own. Like the others, it changes `data` in place and returns the new size.
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
// These keep the file's frame whole, as few blind changes would get past it.
size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned short seed[3]);
size_t mutate_elf(uint8_t *data, size_t size, size_t room, unsigned short seed[3]);

static inline size_t pick(unsigned short seed[3], size_t count)
{
	return (size_t)nrand48(seed) % count;
}

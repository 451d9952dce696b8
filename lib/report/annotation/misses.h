// The simulated misses of lines and instructions, for a listing.
#pragma once

#include "report/annotation/annotation.h"

// A table of the source lines that miss the most. Writes nothing if none does.
void write_missing_lines(const struct annotation *annotation, struct style style, FILE *stream);
// "misses: L1d 1,024, LL 12", or NULL if it has too few to matter. The caller frees it.
char *miss_note(const struct annotation *annotation, const struct code_instruction *instruction, struct style style);

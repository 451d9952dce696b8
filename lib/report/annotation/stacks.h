// The calling contexts of an annotation as folded stacks, weighed by instructions.
#pragma once

#include "report/annotation/annotation.h"

// Fails if the stacks cannot be written. It may add a warning.
MUST_CHECK struct error *check_stacks(struct annotation *annotation);
// Only those that pass through one of the excerpts.
void write_stacks(const struct annotation *annotation, struct style style, FILE *stream);

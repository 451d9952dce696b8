// Callgrind's format, for KCachegrind and callgrind_annotate. It has no calls: each would need its inclusive cost,
// which counts by block cannot tell, and a guess would be shown as a fact.
#pragma once

#include "report/annotation/annotation.h"

void write_callgrind(const struct annotation *annotation, struct style style, FILE *stream);

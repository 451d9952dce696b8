// The disassembly of counted code, with its counts, source lines and loops.
#pragma once

#include "report/annotation/annotation.h"

void write_listing(const struct annotation *annotation, struct style style, FILE *stream);

// The control-flow graph in Graphviz's language: a box for each function, and in it a node for each block.
#pragma once

#include "report/annotation/annotation.h"

void write_dot(const struct annotation *annotation, struct style style, FILE *stream);

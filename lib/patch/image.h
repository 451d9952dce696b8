// The runtime's code, as perforate holds it.
#pragma once

#include "arch/runtime.h"

extern const unsigned char runtime_image[];
size_t runtime_size(void);
// Distances from its start.
struct runtime_table runtime_offsets(void);

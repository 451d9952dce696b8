// The stubs through which a file calls the functions of others.
#pragma once

#include "binary/pointers.h"

// From the first to the last, with whatever lies between them.
struct span binary_plt_span(const struct binary *bin);
// False if `address` is in none.
bool binary_plt_stub(const struct binary *bin, uint64_t address, struct span *out);
// "memcpy@plt", by the array of binary_code_pointers. The caller frees it.
char *binary_plt_name(struct binary *bin, const struct code_pointer *pointers, struct span stub);

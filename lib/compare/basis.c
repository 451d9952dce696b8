#include "compare/basis.h"

const char *const basis_names[BASIS_COUNT] = { "calls", "total", "per-call", "share", "per-unit", "p50", "p99", "max" };
const char *const basis_suffixes[BASIS_COUNT] = { "", "", "/call", "", "/unit", "/p50", "/p99", "/max" };

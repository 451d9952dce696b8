// The text of demangled names. Every returned `char *` belongs to the caller.
#pragma once

#include <stdbool.h>

// One spelling for the ways to write a name: spaces, the place of `const`, and namespaces that nobody types.
char *spelling_canonical(const char *text);
void spelling_drop_abi_tags(char *text);
// The demangler writes what belongs to a C++20 module as `Box@geometry::fill`.
void spelling_drop_modules(char *text);
char *spelling_unescape(const char *text);
// From an opening bracket to just after its partner, or to the end of the text.
const char *spelling_skip_group(const char *text);

// These take canonical text.

// Whether `wanted` is `name`, perhaps with template arguments and trailing qualifiers left out.
bool spelling_names(const char *wanted, const char *name);
// An identifier that the mangled name must contain, or "".
char *spelling_key(const char *text);
// NULL if the text has no wildcard.
char *spelling_glob(const char *text);
bool spelling_matches_glob(const char *glob, const char *name);

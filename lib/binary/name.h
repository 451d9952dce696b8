// Function names: from what linkers record to what people write, and the matching of one against the other.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// In bytes: of a spec, and of a demangled name.
enum { LONGEST_NAME = 65536 };

enum dialect {
	DIALECT_ANY,
	DIALECT_GO,	 // Dots and digits are part of names.
	DIALECT_FORTRAN, // Case does not matter, and compilers append an underscore.
};

// Which part of its function a symbol stands for.
enum piece {
	PIECE_WHOLE,
	PIECE_PART, // Called by the function's head, or in its place.
	PIECE_COLD, // Jumped to.
};

struct name {
	const char *raw; // Borrowed.
	enum dialect dialect;
	struct name_forms *forms; // Private, and made on first use.
};

void name_release(struct name *name);
enum piece name_piece(const struct name *name);
// Where the name of a part that is jumped to leaves its function's, or NULL.
const char *name_cold_suffix(const char *raw);
// A C++ constructor or destructor has up to three bodies, each of which may hand over to a later one. 0 for others.
uint8_t name_variant(const struct name *name);
// A specialised or partial copy, and not merely a renamed function.
bool name_is_clone(const struct name *name);
// Demangled, without parameters, hash or clone suffix.
const char *name_plain(struct name *name);
// The same with parameters, where the name records them.
const char *name_signature(struct name *name);
// The Rust function that this one is a closure in, or NULL. It dies with `name`.
struct name *name_closure_owner(struct name *name);

struct name_query {
	char *text;
	char *canonical;
	char *glob; // NULL if there is no wildcard.
	char *key;  // Text that every matching raw name contains, which spares demangling the others.
};

void name_query_init(struct name_query *query, const char *text);
void name_query_release(struct name_query *query);

// Ordered: a file's best matches hide its weaker ones.
enum match {
	MATCH_NONE,
	MATCH_GLOB,
	MATCH_LOOSE, // By a Fortran convention.
	MATCH_EXACT,
};

// A quick test, which demangles nothing.
bool name_may_match(const struct name *name, const struct name_query *query);
enum match name_match(struct name *name, const struct name_query *query);

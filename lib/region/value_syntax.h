// What the user typed after --by, --per or --show.
#pragma once

#include "base/containers.h"
#include "base/error.h"

enum { NUMBERED_ARGUMENTS = 6 };

enum value_root { ROOT_NAME, ROOT_ARGUMENT, ROOT_RESULT, ROOT_CALLER };
enum value_function { FUNCTION_NONE, FUNCTION_STR, FUNCTION_LOG2 };

struct value_step {
	enum { STEP_MEMBER, STEP_TARGET, STEP_ELEMENT } kind;
	char *member;
	int64_t index;
	char *operand; // The text of what the step is applied to.
};

struct value_syntax {
	char *region; // Or NULL.
	char *text;   // Without the region.
	char *path;   // Without the function too.
	enum value_root root;
	char *name;		  // Of the root.
	unsigned argument;	  // The N of argN.
	bool is_words;		  // words(argN): whatever its type, it points to 64-bit words.
	struct value_step *steps; // array, in the order in which they are taken
	enum value_function function;
};

// Parses [REGION:]VALUE. *out is to be released after a failure too.
MUST_CHECK struct error *value_parse(const char *text, struct value_syntax *out);
void value_syntax_release(struct value_syntax *syntax);

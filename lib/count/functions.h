// The functions that counted code lies in, numbered over all the processes of a run.
#pragma once

#include "binary/binary.h"
#include "trace/jit_code.h"

struct counted_function {
	struct binary *binary; // NULL for code that was made at run time.
	struct span span;      // Empty for the code of a file that nothing describes, which is all one function.
	char *jit_name;	       // As it was when the code first ran.
	bool is_stub;	       // Of the PLT.
};

// What is known of one address.
struct function_place {
	uint32_t function;
	struct span alike; // File-relative. All of it is in the same function.
	bool is_entry;
};

struct function_table;
struct function_table *functions_create(void);
void functions_destroy(struct function_table *table);
// `address` is relative to `bin`. `jit` is for code without a file.
struct function_place functions_find(struct function_table *table, struct binary *bin, const struct jit_code *jit,
				     uint64_t address);
struct span functions_stubs(struct function_table *table, struct binary *bin);	   // As binary_plt_span.
const struct counted_function *functions_list(const struct function_table *table); // An array, by number.
const char *functions_jit_name(const struct jit_code *jit, uint64_t address);

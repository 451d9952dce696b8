// Where the code of one address space lies. Samples are read late, so what has been unmapped stays until it is
// replaced.
#pragma once

#include "trace/jit_code.h"
#include "trace/modules.h"

struct code_range {
	struct span span;
	struct binary *binary; // NULL for code that has no file, such as a JIT compiler's.
	uint64_t bias;
};

struct layout;
// With the ranges of `parent`, which may be NULL. It borrows `jit`.
struct layout *layout_create(struct module_cache *modules, struct jit_code *jit, const struct layout *parent);
struct layout *layout_share(struct layout *layout);
void layout_release(struct layout *layout);

struct jit_code *layout_jit_code(const struct layout *layout);
void layout_read(struct layout *layout, struct task *task);
// While it is frozen it is not read again, as the task has another by now.
void layout_freeze(struct layout *layout, bool is_frozen);
// Where `address` was at `time`, or NULL. It may read the layout again through `task`, unless that is NULL. The result
// lasts until the next call.
const struct code_range *layout_find(struct layout *layout, struct task *task, uint64_t address, uint64_t time);

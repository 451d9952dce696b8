// From a thread's registers and stack to the functions that it is in.
#pragma once

#include "arch/sample.h"
#include "sample/layout.h"
#include "sample/stack_counts.h"

struct snapshot {
	pid_t tid;
	uint64_t time;
	struct frame_registers registers;
	struct word_reader memory;
};

struct unwinder;
struct unwinder *unwinder_create(struct stack_counts *counts);
void unwinder_destroy(struct unwinder *unwinder);

struct unwound {
	uint32_t stack; // In the counts.
	bool is_whole;
};
// `task` is as for layout_find.
struct unwound unwind(struct unwinder *unwinder, const struct snapshot *snapshot, struct layout *layout,
		      struct task *task);

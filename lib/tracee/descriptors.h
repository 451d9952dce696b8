// Hands descriptors of perforate's to a stopped thread. That takes no privilege of the program's, and in the same
// network namespace none of perforate's either.
#pragma once

#include "tracee/thread.h"

enum { MOST_GIVEN_DESCRIPTORS = 160, GIVING_SCRATCH_SIZE = 768 };

// Memory that both have mapped.
struct scratch {
	void *memory;
	uint64_t address;
};

// `ours` is an array. Returns 0 or an errno, and sets *theirs to an array of what the thread has got, which is less
// than all only on failure. They are closed on exec.
int thread_give_descriptors(struct thread *thread, const int *ours, struct scratch scratch, int **theirs);

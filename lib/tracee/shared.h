// Memory that perforate shares with the program.
#pragma once

#include "tracee/thread.h"

// System V shared memory, which needs no descriptor in the program and outlives it in perforate.
struct shared {
	uint8_t *memory;  // perforate's mapping, or NULL.
	uint64_t address; // The program's.
	size_t size;
	int id;
};

// `address` is 0 to let the kernel choose; `flags` are for the program's shmat. No child inherits it.
bool shared_map(struct thread *thread, struct shared *shared, int flags);
// The same, far below the libraries if there is room, where it does not displace the program's later mappings.
bool shared_map_aside(struct thread *thread, struct shared *shared, int flags);
// The two halves of that, for memory that several processes have.
bool shared_create(struct shared *shared);
bool shared_attach_aside(struct thread *thread, struct shared *shared, int flags);
// At the address that it had in another process.
bool shared_attach_again(struct thread *thread, struct shared *shared, int flags);
// Such a place for any mapping, which may be taken, or 0.
uint64_t shared_address_aside(struct address_space *space, size_t size);
// With `thread`, from the program too.
void shared_unmap(struct thread *thread, struct shared *shared);

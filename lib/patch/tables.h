// What perforate tells all the threads of an address space: the addresses that it watches, call sites, readable
// memory, and the stacks that it knows. Each function is false if there is no memory for that.
#pragma once

#include "patch/state.h"

bool tables_start(struct thread *thread);
bool tables_add_watch(struct thread *thread, uint64_t address, bool has_probe);
bool tables_add_call_site(struct thread *thread, uint64_t key);
void tables_forget(struct address_space *space, struct span span);
// Lists the memory that can be read now, or as much of it around `address` as there is room for.
bool tables_publish_readable(struct thread *thread, uint64_t address);
// Unless they are up to date.
bool tables_publish_stacks(struct thread *thread);
// Lets the runtime read the records of goroutines in the same mapping as this one.
void tables_note_goroutine(struct thread *thread, uint64_t goroutine);
// Makes its next crossing look at all that perforate may have changed.
void tables_tell(const struct thread *thread);

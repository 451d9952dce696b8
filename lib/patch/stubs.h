// Threads that stop inside a patch.
#pragma once

#include "patch/state.h"
#include "trace/tracer.h"

struct stub_place {
	struct patch *patch;
	const struct patch_step *step;
	size_t offset; // In the step.
};
bool stub_locate(struct address_space *space, uint64_t pc, struct stub_place *out);
// Where a live patch has the stub for an instruction, or the instruction itself. Otherwise 0.
uint64_t stub_address(struct address_space *space, uint64_t address, bool past_stub);
// These move the thread to the original code, and return whether it has crossed the site at which it then stands.
bool stub_leave(struct thread *thread, struct stub_place place);
bool stubs_leave(struct thread *thread);
// For a thread that is halfway through a record, when the ring is emptied under it.
void stub_restart(struct thread *thread);
// Records account for what whole probes retire. These are the corrections for an interval that ends or begins in one.
struct extra_work stub_work_at_stop(struct thread *thread, const struct stop *stop);
struct extra_work stub_work_at_resume(struct thread *thread);
// Whether the signal is a fault of a stub's own, which has now been dealt with.
bool stubs_own_fault(struct thread *thread, int signal);

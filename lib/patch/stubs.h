// Where a stopped thread is in a patch or in the runtime, and how it gets from there to the program's own registers.
#pragma once

#include "patch/state.h"

struct stub_place {
	struct patch *patch;
	const struct patch_step *step;
	size_t offset; // In the step.
};

bool stub_locate(const struct address_space *space, uint64_t pc, struct stub_place *out);
bool runtime_holds(const struct address_space *space, uint64_t pc);
// So the thread is in the runtime, or has been led astray from there.
bool runtime_has_stack(const struct thread *thread, uint64_t sp);
// For a thread in the runtime: the place in the stub that it returns to. False if the program has written over that.
bool stub_of_caller(const struct thread *thread, struct stub_place *out);
// For a thread in the runtime's C code: the registers that the program had at the site.
bool stub_program_regs(struct thread *thread, struct regs *out);
// Takes a thread out of the runtime's C code, to the start of its stub. What the runtime has done so far stays done.
bool stub_abandon_runtime(struct thread *thread);

// Moves a thread out of a stub: back to its start, or on to the moved instruction if the runtime has returned.
void stub_leave(struct thread *thread, struct stub_place *place);
// Moves a thread that is in a patch to the original code. Returns whether it has crossed the site at which it then
// stands.
bool patch_leave(struct thread *thread, struct stub_place place);

#include "patch/patched_code.h"

#include "patch/blocks.h"
#include "patch/counters.h"
#include "patch/install.h"
#include "patch/jumps.h"
#include "patch/patches.h"
#include "patch/segments.h"
#include "patch/stubs.h"
#include "patch/tables.h"
#include "tracee/breakpoints.h"

// perforate wants a stop there. A thread that has no block stops at a stub anyway.
struct breakpoint *patched_plant(struct thread *thread, uint64_t address)
{
	if (block_of(thread) && patch_step_at(patch_over(thread->space, address), address))
		patch_discard(thread, patch_over(thread->space, address));
	return install_breakpoint(thread, address);
}

// The loader has yet to relocate the code of some files, so those get their jumps as they are hit. So do the bodies of
// ifuncs, whose other names are found at the first hit.
void patched_before_new_site(struct thread *thread, const struct site *site, uint64_t address)
{
	patch_discard(thread, patch_over(thread->space, address));
	patches_forget_trap_stub(thread->space, address);
	if (site && !site->chosen_by_ifunc &&
	    !space_module_at(thread->space, address)->module.binary->has_text_relocations)
		arrput(patches_of(thread->space)->pending, address);
}

// The first thread of a program is made ready before it starts, so that its first calls find the caches as they would
// be.
void patched_sites_planted(struct thread *thread)
{
	const struct tracee *tracee = thread->space->tracee;
	struct patch_run *run = run_of(tracee);
	run->region_count = arrlenu(tracee->options.regions->regions);
	segments_note_modules(thread->space);
	install_pending(thread);
	if (run->has_first_thread || !thread->space->started || tracee->was_attached ||
	    !patches_of(thread->space)->by_original)
		return;
	run->has_first_thread = true;
	bool has_block = (arch_block_pointer(task_regs(thread->task)) || arch.has_block_register) && block_give(thread);
	const char *refusal = has_block && !state_of(thread)->has_counters ? counters_map(thread) : NULL;
	if (refusal)
		block_refuse(thread, refusal);
}

bool patched_covers(struct address_space *space, uint64_t address)
{
	const struct patch *patch = patch_over(space, address);
	return patch && patch->state == PATCH_LIVE;
}

bool patched_hides(struct address_space *space, uint64_t address)
{
	return patched_covers(space, address) && patch_hides(patch_over(space, address), address);
}

uint64_t patched_moved_to(struct address_space *space, uint64_t address)
{
	return patched_covers(space, address) ? patches_moved(space, address) : 0;
}

struct copied_probe *patched_list_jumps_to(struct address_space *space, uint64_t target)
{
	struct copied_probe *jumps = NULL;
	FOR_EACH(entry, patches_of(space)->by_code) {
		const struct patch *patch = entry->patch;
		for (const struct patch_step *step = patch->steps; step < patch->steps + patch->count; step++) {
			uint64_t distance = target - (patch->code.start + step->offset);
			if (step->has_jump && patch->state == PATCH_LIVE)
				arrput(jumps, ((struct copied_probe){ step->address, step->address + distance }));
		}
	}
	return jumps;
}

void patched_unloaded(struct address_space *space, struct span span)
{
	patches_forget(space, span);
	tables_forget(space, span);
}

bool patched_locate_frame(struct address_space *space, struct frame_registers *frame, bool *found)
{
	struct stub_place place;
	bool in_patch = stub_locate(space, frame->pc, &place);
	*found = in_patch && place.offset >= place.step->stub.size &&
		 relocated_find_original(&place.step->moved, place.offset - place.step->stub.size, frame);
	return in_patch || runtime_holds(space, frame->pc) ||
	       (patched_covers(space, frame->pc) && patch_step_by_trampoline(patch_over(space, frame->pc), frame->pc));
}

#include "patch/spaces.h"

#include "patch/blocks.h"
#include "patch/directory.h"
#include "patch/jumps.h"
#include "patch/patches.h"
#include "patch/segments.h"

void patch_space_create(struct address_space *space, const struct address_space *parent)
{
	struct patch_space *own = space->engine_state = NEW(struct patch_space);
	segments_init(own, run_of(space->tracee));
	if (!parent)
		return;
	const struct patch_space *parents = patches_of(parent);
	own->blocks = parents->blocks;
	own->runtime = parents->runtime;
	own->stubs_written = parents->stubs_written;
	own->runtime_generation = parents->runtime_generation;
	own->has_unseen_stacks = parents->has_unseen_stacks;
	own->pending = COPY_OF(parents->pending);
	patches_copy(space, parent);
	for (ptrdiff_t i = 0; i < hmlen(parents->stacked_addresses); i++)
		hmput(own->stacked_addresses, parents->stacked_addresses[i].key, 0);
	// A handler that forks returns in both processes.
	FOR_EACH(resumption, parent->resumptions)
		hmput(own->stacked_addresses, resumption->address, 0);
}

// Whatever changed after the fork began is taken out, whether the child has it or not.
void patch_space_catch_up(struct thread *thread, uint64_t generation)
{
	struct patch_space *own = patches_of(thread->space);
	FOR_EACH(entry, own->by_code) {
		struct patch *patch = entry->patch;
		const struct patch *successor = patch_over(thread->space, patch->steps->address);
		if (patch->generation <= generation || patch->state == PATCH_FOR_TRAP)
			continue;
		if (successor && successor != patch && successor->generation <= generation)
			continue;
		patch->state = PATCH_LIVE;
		patch_discard(thread, patch);
	}
	FOR_EACH(entry, own->by_code)
		if (entry->patch->generation > generation && entry->patch->state == PATCH_FOR_TRAP)
			patch_unclaim(thread->space, entry->patch);
	if (own->runtime_generation > generation)
		own->runtime = own->blocks = 0;
}

void patch_space_restore_code(struct thread *thread)
{
	SCOPED(array_free) struct patch **patches = NULL;
	FOR_EACH(entry, patches_of(thread->space)->by_code)
		arrput(patches, entry->patch);
	jumps_remove(thread, patches);
}

void patch_space_unmap(struct thread *thread)
{
	blocks_recall_space(thread);
	blocks_unmap(patches_of(thread->space), thread);
	directory_unmap(thread);
	patches_forget(thread->space, (struct span){ 0, UINT64_MAX });
	patches_of(thread->space)->runtime = 0;
}

void patch_space_destroy(struct address_space *space)
{
	struct patch_space *own = patches_of(space);
	blocks_unmap(own, NULL);
	FOR_EACH(entry, own->by_code)
		free(entry->patch);
	arrfree(own->by_code);
	arrfree(own->by_original);
	arrfree(own->pending);
	hmfree(own->trap_stubs);
	hmfree(own->stacked_addresses);
	hmfree(own->watches.known);
	hmfree(own->call_sites.known);
	free(own);
}

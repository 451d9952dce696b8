#include "patch/attach.h"

enum { CHUNK = 4096, STACK_CHUNKS = 64, LARGEST_GO_HEAP = 256 << 20 };

static bool note_chunk(struct thread *thread, uint64_t address, struct span code)
{
	struct patch_space *own = patches_of(thread->space);
	uint64_t words[CHUNK / sizeof(uint64_t)];
	if (!task_read(thread->task, address, words, sizeof words))
		return false;
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (span_holds(code, words[i]) && space_module_at(thread->space, words[i]))
			hmput(own->stacked_addresses, words[i], 0);
	return true;
}

// The stacks of goroutines lie anywhere in the heap.
static void note_goroutines(struct thread *thread)
{
	SCOPED(mappings_free) struct mapping *mappings = mappings_read(thread->task);
	uint64_t size = 0;
	FOR_EACH(mapping, mappings)
		size += mapping->writable && !mapping->file.inode ? mapping->span.end - mapping->span.start : 0;
	const struct module *program = &thread->space->modules->module;
	struct span code = program->binary->is_go ? program->span : (struct span){ 1, UINT64_MAX };
	patches_of(thread->space)->has_unseen_stacks = size > LARGEST_GO_HEAP;
	FOR_EACH(mapping, mappings)
		for (uint64_t at = mapping->span.start;
		     size <= LARGEST_GO_HEAP && mapping->writable && !mapping->file.inode && at < mapping->span.end;
		     at += CHUNK)
			note_chunk(thread, at, code);
}

void attach_note_stacks(struct thread *thread)
{
	uint64_t start = arch_sp(task_regs(thread->task)) & -(uint64_t)CHUNK;
	for (uint64_t chunk = 0;
	     chunk < STACK_CHUNKS && note_chunk(thread, start + chunk * CHUNK, (struct span){ 1, UINT64_MAX });)
		chunk++;
	if (thread->space->is_go && thread == thread->space->threads[0])
		note_goroutines(thread);
}

#include "count/source.h"

#include "count/block_counts.h"
#include "count/trace.h"
#include "tracee/breakpoints.h"

#include <linux/rseq.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { PAGE_BYTES = 4096 };

static const struct mapping *executable_mapping(const struct mapping *mappings, uint64_t address)
{
	size_t count = COUNT_UP_TO(mappings, address);
	return count && mappings[count - 1].executable && span_holds(mappings[count - 1].span, address)
		       ? &mappings[count - 1]
		       : NULL;
}

static bool overlaps_any(const struct span *spans, struct span span)
{
	FOR_EACH(each, spans)
		if (spans_overlap(*each, span))
			return true;
	return false;
}

// An instruction may reach into the next mapping, as where a page of code has been given other permissions.
static uint64_t end_of_code(const struct mapping *mappings, const struct mapping *mapping)
{
	while (mapping + 1 < mappings + arrlen(mappings) && mapping[1].executable &&
	       mapping[1].span.start == mapping->span.end)
		mapping++;
	return mapping->span.end;
}

const struct jit_code *source_jit_code(struct thread *thread)
{
	struct translator *translator = translator_of(thread->space);
	if (!translator->jit)
		translator->jit =
			block_counts_add_process(thread->space->tracee->options.block_counts, thread->task->pid);
	jit_code_notice(translator->jit, thread->task->tid);
	return translator->jit;
}

static bool find_origin(void *context, uint64_t address, struct code_origin *out)
{
	struct thread *thread = context;
	struct translator *translator = translator_of(thread->space);
	if (!executable_mapping(translator->mappings, address)) {
		mappings_free(translator->mappings);
		translator->mappings = mappings_read(thread->task);
	}
	const struct mapping *mapping = executable_mapping(translator->mappings, address);
	const struct loaded *loaded = space_module_at(thread->space, address);
	if (!mapping)
		return false;
	if (!loaded && mapping->file.inode && !thread->space->started) { // The loader has yet to announce it.
		thread->space->tracee->rescan(thread);
		return space_module_at(thread->space, address) && find_origin(context, address, out);
	}
	*out = (struct code_origin){ .span = mapping->span,
				     .binary = loaded ? loaded->module.binary : NULL,
				     .jit = loaded ? NULL : source_jit_code(thread),
				     .bias = loaded ? loaded->module.bias : 0,
				     .is_readable = mapping->readable,
				     .is_writable = mapping->writable || mapping->shared };
	out->may_change = !loaded || out->is_writable || overlaps_any(translator->rewritten, loaded->module.span);
	if (out->may_change)
		out->span.end = end_of_code(translator->mappings, mapping);
	return true;
}

static const uint8_t *read_page(struct thread *thread, uint64_t address)
{
	struct translator *translator = translator_of(thread->space);
	ptrdiff_t known = hmgeti(translator->pages, address);
	if (known >= 0)
		return translator->pages[known].value;
	uint8_t *page = reallocate(NULL, PAGE_BYTES);
	if (!task_read(thread->task, address, page, PAGE_BYTES))
		free(TAKE(page));
	hmput(translator->pages, address, page);
	return page;
}

static size_t read_code(void *context, uint64_t address, size_t wanted, uint8_t *bytes)
{
	struct thread *thread = context;
	size_t size = 0;
	while (size < wanted) {
		size_t skip = (address + size) % PAGE_BYTES, part = LESSER(wanted - size, PAGE_BYTES - skip);
		const uint8_t *page = read_page(thread, address + size - skip);
		if (!page)
			break;
		memcpy(bytes + size, page + skip, part);
		size += part;
	}
	for (uint8_t *at = bytes; (at = memchr(at, *arch.trap, (size_t)(bytes + size - at))); at++) {
		const struct breakpoint *breakpoint = breakpoint_at(thread->space, address + (uint64_t)(at - bytes));
		if (breakpoint && breakpoint->planted)
			memcpy(at, breakpoint->insn.bytes, LESSER((size_t)arch.trap_size, (size_t)(bytes + size - at)));
	}
	return size;
}

bool source_decode(struct thread *thread, uint64_t address, uint64_t end, struct insn *out)
{
	uint8_t bytes[INSN_MAX_SIZE];
	size_t size = address < end ? read_code(thread, address, LESSER(end - address, sizeof bytes), bytes) : 0;
	return size && arch_decode(bytes, size, address, out);
}

// The kernel restarts such a sequence only at its original address.
bool source_begins_sequence(struct thread *thread, const struct insn *insn)
{
	enum { NEAR = 128 };
	struct rseq_cs sequence;
	uint64_t address = arch_operand_address(insn);
	const uint8_t *page =
		address && address % sizeof sequence == 0 ? read_page(thread, address - address % PAGE_BYTES) : NULL;
	if (!page)
		return false;
	memcpy(&sequence, page + address % PAGE_BYTES, sizeof sequence);
	return !sequence.version && sequence.start_ip - insn->address < NEAR &&
	       sequence.post_commit_offset - 1 < PAGE_BYTES;
}

static bool decode(void *context, uint64_t address, uint64_t end, struct insn *out)
{
	return source_decode(context, address, end, out) && !source_begins_sequence(context, out);
}

static bool reads_memory(const struct value_op *op)
{
	return op->code == OP_LOAD || op->code == OP_STRING || op->code == OP_COUNTED_STRING;
}

// For one part of an action's code. False if it needs more than a record can have.
static bool record_registers(const struct site *site, const struct value_op *op, struct fragment_shape *shape)
{
	for (; op->code != OP_END; op++) {
		shape->needs_return |= op->code == OP_RETURN_ADDRESS;
		if (reads_memory(op) || (shape->needs_return && !site->frame.known))
			return false;
		if (op->code != OP_REGISTER || arch_always_records(op->operand) ||
		    memchr(shape->registers, (int)op->operand, shape->register_count))
			continue;
		if (shape->register_count == RECORDED_REGISTERS)
			return false;
		shape->registers[shape->register_count++] = (uint8_t)op->operand;
	}
	return true;
}

bool source_can_record_results(const struct site *site)
{
	struct fragment_shape shape = { 0 };
	FOR_EACH(action, site->actions) {
		const struct value_op *op = action->values ? &site->value_code[action->values - 1] : NULL;
		while (op && op++->code != OP_END)
			continue;
		if (op && !record_registers(site, op, &shape))
			return false;
	}
	return !shape.register_count;
}

// Fills in what a record of its crossing must hold. False if only a stop will do.
static bool describe_probe(const struct breakpoint *breakpoint, struct fragment_shape *shape)
{
	const struct site *site = breakpoint->site;
	if (breakpoint->hooks & ~(unsigned)HOOK_SWAPCONTEXT)
		return false;
	if (!site)
		return true;
	if (site->frame.known &&
	    (site->frame.indirect || (site->frame.reg != arch.dwarf_sp && site->frame.reg != arch.dwarf_fp)))
		return false;
	FOR_EACH(action, site->actions) {
		shape->needs_flags |= action->kind == ACTION_REPEAT;
		shape->awaits_return |= action->awaits_return && site->frame.known;
		shape->needs_return |= shape->awaits_return;
		if (action->values && !record_registers(site, &site->value_code[action->values - 1], shape))
			return false;
	}
	shape->uses_fp = site->frame.known && site->frame.reg == arch.dwarf_fp;
	shape->return_offset = site->frame.offset + site->frame.return_offset;
	return !shape->needs_flags || breakpoint->insn.flow != FLOW_BRANCH || arch_can_record_branch(&breakpoint->insn);
}

// Translated system calls check themselves, and over a whole run nothing is unwound.
static bool find_probe(void *context, uint64_t address, struct fragment *out)
{
	const struct thread *thread = context;
	const struct breakpoint *breakpoint = breakpoint_at(thread->space, address);
	unsigned needed =
		thread->space->tracee->whole_run ? HOOK_LOADER | HOOK_LEAK_CHECK | HOOK_MMAP : ~(unsigned)HOOK_SYSCALL;
	if (!breakpoint || (!breakpoint->site && breakpoint->hooks && !(breakpoint->hooks & needed)))
		return false;
	if (!out)
		return true;
	out->shape.probe = describe_probe(breakpoint, &out->shape) ? PROBE_RECORDS : PROBE_STOPS;
	out->shape.needs_goroutine = space_module_at(thread->space, address)->module.binary->is_go;
	out->site = breakpoint->site;
	out->action_count = out->site ? arrlenu(out->site->actions) : 0;
	out->swaps_context = breakpoint->hooks & HOOK_SWAPCONTEXT;
	return true;
}

static uint64_t *list_probes(void *context, struct span span)
{
	uint64_t *addresses = NULL;
	FOR_EACH(each, ((struct thread *)context)->space->breakpoints)
		if (span_holds(span, (*each)->insn.address) && find_probe(context, (*each)->insn.address, NULL))
			arrput(addresses, (*each)->insn.address);
	return addresses;
}

struct code_reader source_reader(struct thread *thread)
{
	return (struct code_reader){
		find_origin, read_code, decode, find_probe, list_probes, thread, !count_engine_of(thread)->simulates
	};
}

void source_close(struct translator *translator)
{
	for (ptrdiff_t i = 0; i < hmlen(translator->pages); i++)
		free(translator->pages[i].value);
	hmfree(translator->pages);
}

void source_forget(struct address_space *space, struct span span)
{
	if (translator_of(space)->cache)
		cache_forget(translator_of(space)->cache, span);
}

// A file's fragments rely on each other's code, so all of them go.
void source_note_syscall(struct thread *thread)
{
	struct address_space *space = thread->space;
	const struct regs *regs = task_regs(thread->task);
	uint64_t number = arch_syscall_about_to_run(regs), start = arch_syscall_argument(regs, 0);
	struct span span = { start, start + arch_syscall_argument(regs, 1) };
	bool replaces = number == SYS_munmap || number == SYS_mremap ||
			(number == SYS_mmap && arch_syscall_argument(regs, 3) & MAP_FIXED);
	if (!replaces && number != SYS_mprotect && number != SYS_pkey_mprotect)
		return;
	FOR_EACH(loaded, space->modules) {
		if (!module_has_code_in(&loaded->module, span) ||
		    overlaps_any(translator_of(space)->rewritten, loaded->module.span))
			continue;
		arrput(translator_of(space)->rewritten, loaded->module.span);
		source_forget(space, loaded->module.span);
	}
	source_forget(space, span);
	FOR_EACH(mapping, translator_of(space)->mappings) {
		if (spans_overlap(mapping->span, span))
			mapping->executable = false; // Until it has been read again.
	}
}

void source_note_unloaded(struct address_space *space, struct span span)
{
	struct translator *translator = translator_of(space);
	for (size_t i = arrlenu(translator->rewritten); i--;)
		if (translator->rewritten[i].start == span.start)
			arrdelswap(translator->rewritten, i);
	FOR_EACH(thread, space->threads)
		if (translation_of(*thread)->trace.shared.memory)
			trace_unlearn(&translation_of(*thread)->trace);
	FOR_EACH(spare, translator->spare)
		trace_unlearn(spare);
	source_forget(space, span);
	mappings_free(TAKE(translator->mappings));
}

void source_check(struct thread *thread)
{
	struct translator *translator = translator_of(thread->space);
	uint8_t byte;
	if (translator->cache && !cache_is_current(translator->cache, source_reader(thread)) &&
	    task_read(thread->task, translator->code.address, &byte, 1)) {
		count_engine_of(thread)->saw_changed_code = true;
		tracee_problem(
			thread->space->tracee,
			"the program changed its code in a way that was not seen, and may have run the old code");
	}
	source_close(translator);
}

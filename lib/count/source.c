#include "count/source.h"

#include "count/block_counts.h"
#include "count/trace.h"
#include "tracee/breakpoints.h"

#include <linux/rseq.h>
#include <sys/mman.h>
#include <sys/syscall.h>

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
		if (translation_of(thread)->is_running)
			return false;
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

static void take_out_breakpoints(struct address_space *space, uint64_t address, uint8_t *bytes)
{
	uint8_t *end = bytes + CODE_PAGE_SIZE;
	for (uint8_t *at = bytes; (at = memchr(at, *arch.trap, (size_t)(end - at))); at++) {
		const struct breakpoint *breakpoint = breakpoint_at(space, address + (uint64_t)(at - bytes));
		if (breakpoint && breakpoint->planted)
			memcpy(at, breakpoint->insn.bytes, LESSER((size_t)arch.trap_size, (size_t)(end - at)));
	}
}

// Constant code that has changed was written through /proc/PID/mem, or after a system call that was not seen.
static void refresh(struct thread *thread, struct code_page *page)
{
	struct translator *translator = translator_of(thread->space);
	struct code_origin origin;
	uint8_t bytes[CODE_PAGE_SIZE];
	bool is_constant = find_origin(thread, page->code, &origin) && !origin.may_change;
	page->is_readable = task_read(thread->task, page->address, bytes, sizeof bytes);
	page->epoch = translator->pages.epoch + 1;
	if (!page->is_readable)
		return;
	take_out_breakpoints(thread->space, page->address, bytes);
	bool has_changed = page->is_constant && memcmp(page->bytes, bytes, sizeof bytes) != 0;
	memcpy(page->bytes, bytes, sizeof bytes);
	page->is_constant = is_constant;
	if (!has_changed || !translator->cache ||
	    !cache_forget_changed(translator->cache, source_reader(thread),
				  (struct span){ page->address, page->address + sizeof bytes }))
		return;
	count_engine_of(thread)->saw_changed_code = true;
	tracee_problem(thread->space->tracee,
		       "the program changed its code in a way that was not seen, and may have run the old code");
}

static size_t read_code(void *context, uint64_t address, size_t wanted, uint8_t *bytes)
{
	struct thread *thread = context;
	struct code_pages *pages = &translator_of(thread->space)->pages;
	size_t size = 0;
	while (size < wanted) {
		size_t skip = (address + size) % CODE_PAGE_SIZE, part = LESSER(wanted - size, CODE_PAGE_SIZE - skip);
		struct code_page *page = pages_find(pages, address + size - skip);
		page->code = address + size;
		if (!page_is_fresh(pages, page))
			refresh(thread, page);
		if (!page->is_readable)
			break;
		memcpy(bytes + size, page->bytes + skip, part);
		size += part;
	}
	return size;
}

bool source_decode(struct thread *thread, uint64_t address, uint64_t end, struct insn *out)
{
	const struct code_pages *pages = &translator_of(thread->space)->pages;
	const struct code_page *page = pages->latest;
	if (page && address - page->address <= CODE_PAGE_SIZE - INSN_MAX_SIZE && address + INSN_MAX_SIZE <= end &&
	    page->is_readable && page_is_fresh(pages, page))
		return arch_decode(page->bytes + (address - page->address), INSN_MAX_SIZE, address, out);
	uint8_t bytes[INSN_MAX_SIZE];
	size_t size = address < end ? read_code(thread, address, LESSER(end - address, sizeof bytes), bytes) : 0;
	return size && arch_decode(bytes, size, address, out);
}

static bool has_form_of_sequence(const struct rseq_cs *sequence)
{
	return !sequence->version && sequence->post_commit_offset - 1 < CODE_PAGE_SIZE;
}

// The kernel restarts such a sequence only at its original address. Most operands are ruled out by the file.
bool source_begins_sequence(struct thread *thread, const struct insn *insn)
{
	enum { NEAR = 128 };
	struct rseq_cs sequence;
	uint64_t address = arch_operand_address(insn);
	if (!address || address % sizeof sequence)
		return false;
	const struct loaded *loaded = space_module_at(thread->space, insn->address);
	size_t size = 0;
	const uint8_t *in_file =
		loaded ? binary_bytes(loaded->module.binary, address - loaded->module.bias, &size) : NULL;
	if (loaded &&
	    (!in_file || size < sizeof sequence || !has_form_of_sequence(memcpy(&sequence, in_file, sizeof sequence))))
		return false;
	return task_read(thread->task, address, &sequence, sizeof sequence) && has_form_of_sequence(&sequence) &&
	       sequence.start_ip - insn->address < NEAR;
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

static enum usual_crossing usual_crossing_of(const struct fragment *fragment)
{
	const struct site *site = fragment->site;
	if (fragment->shape.probe != PROBE_RECORDS || fragment->swaps_context || fragment->shape.needs_flags ||
	    fragment->shape.needs_values || (site && (site->follows_pad || !site->frame.known)))
		return USUAL_NOT;
	if (site_ends_frame(site))
		return fragment->action_count == 1 ? USUAL_RETURN : USUAL_NOT;
	return site && fragment->action_count == 1 && action_is_plain_entry(site->actions) ? USUAL_ENTRY
											   : USUAL_ACTIONS;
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
	out->shape.needs_values = thread->account->details_at;
	out->site = breakpoint->site;
	out->action_count = out->site ? arrlenu(out->site->actions) : 0;
	out->swaps_context = breakpoint->hooks & HOOK_SWAPCONTEXT;
	out->usual = (uint8_t)usual_crossing_of(out);
	out->frame_offset = out->site ? out->site->frame.offset : 1;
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
	return (struct code_reader){ find_origin, read_code, decode, find_probe, list_probes, thread };
}

void source_close(struct translator *translator)
{
	translator->pages.epoch++;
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
		pages_distrust(&translator_of(space)->pages);
	}
	source_forget(space, span);
	FOR_EACH(mapping, translator_of(space)->mappings) {
		if (!spans_overlap(mapping->span, span) || !mapping->executable)
			continue;
		mapping->executable = false; // Until it has been read again.
		pages_distrust(&translator_of(space)->pages);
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
	pages_distrust(&translator->pages);
	mappings_free(TAKE(translator->mappings));
}

void source_check(struct thread *thread)
{
	struct translator *translator = translator_of(thread->space);
	if (translator->cache && !translator->mappings)
		translator->mappings = mappings_read(thread->task);
	pages_distrust(&translator->pages);
	for (size_t i = 0; i < arrlenu(translator->pages.all); i++) {
		struct code_page *page = translator->pages.all[i];
		if (page->is_constant && !page_is_fresh(&translator->pages, page) &&
		    executable_mapping(translator->mappings, page->address))
			refresh(thread, page);
	}
	source_close(translator);
}

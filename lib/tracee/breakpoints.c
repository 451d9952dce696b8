#include "tracee/breakpoints.h"

#include "base/file.h"
#include "base/text.h"
#include "tracee/arena.h"
#include "tracee/engine.h"

static void write_first_bytes(struct thread *thread, struct breakpoint *breakpoint, bool planted)
{
	bool written = task_write(thread->task, breakpoint->insn.address, planted ? arch.trap : breakpoint->insn.bytes,
				  arch.trap_size);
	breakpoint->planted = planted && written;
	breakpoint->generation = ++thread->space->generation;
}

// From memory and not from the file, which the loader or the program may have changed.
static bool read_instruction(struct thread *thread, uint64_t address, struct insn *out)
{
	const struct loaded *loaded = space_module_at(thread->space, address);
	uint8_t bytes[INSN_MAX_SIZE];
	size_t size = 0;
	struct relocated trial;
	if (!loaded || loaded->module.is_shared ||
	    !binary_code(loaded->module.binary, address - loaded->module.bias, &size))
		return false;
	size = LESSER(size, LESSER(loaded->module.span.end - address, sizeof bytes));
	return task_read(thread->task, address, bytes, size) && arch_decode(bytes, size, address, out) &&
	       !(thread->space->has_shadow_stack && (out->flow == FLOW_CALL || out->flow == FLOW_INDIRECT_CALL)) &&
	       !failed(arch_relocate(out, address, &trial)) &&
	       arena_ensure_near(thread, (struct span){ address, address });
}

struct breakpoint *breakpoint_plant_trap(struct thread *thread, uint64_t address)
{
	struct breakpoint *breakpoint = breakpoint_at(thread->space, address);
	struct insn insn;
	if (thread->space->releasing || (!breakpoint && !read_instruction(thread, address, &insn)))
		return NULL;
	if (!breakpoint) {
		breakpoint = NEW(struct breakpoint);
		breakpoint->insn = insn;
		breakpoint->may_be_relocated =
			space_module_at(thread->space, address)->module.binary->has_text_relocations;
		space_add_breakpoint(thread->space, breakpoint);
	}
	if (!breakpoint->planted)
		write_first_bytes(thread, breakpoint, true);
	return breakpoint->planted ? breakpoint : NULL;
}

struct breakpoint *breakpoint_plant(struct thread *thread, uint64_t address)
{
	const struct engine_ops *engine = thread->space->tracee->engine;
	return (engine->plant ? engine->plant : breakpoint_plant_trap)(thread, address);
}

// A relocation fills in an operand, so the trap on the first bytes outlasts it.
void breakpoint_read_relocated(struct thread *thread, struct breakpoint *breakpoint)
{
	struct insn old = breakpoint->insn, insn;
	breakpoint->may_be_relocated = false;
	if (!ENGINE_ASK(thread->space->tracee, covers, thread->space, old.address) &&
	    task_read(thread->task, old.address + arch.trap_size, old.bytes + arch.trap_size,
		      old.size - arch.trap_size) &&
	    arch_decode(old.bytes, old.size, old.address, &insn))
		breakpoint->insn = insn;
}

static bool has_trap(struct thread *thread, uint64_t address)
{
	uint8_t bytes[sizeof arch.trap];
	return task_read(thread->task, address, bytes, arch.trap_size) && !memcmp(bytes, arch.trap, arch.trap_size);
}

void breakpoint_unplant(struct thread *thread, struct breakpoint *breakpoint)
{
	// The file may have been unmapped a moment ago, and something else put in its place.
	// And a trap that was taken out comes back if the program puts an older copy of its code there.
	if (!ENGINE_ASK(thread->space->tracee, covers, thread->space, breakpoint->insn.address) &&
	    has_trap(thread, breakpoint->insn.address))
		write_first_bytes(thread, breakpoint, false);
	breakpoint->planted = false;
}

static bool fill_slot(struct thread *thread, struct breakpoint *breakpoint)
{
	uint64_t slot = arena_take_slot(thread, breakpoint->insn.address);
	if (!slot || failed(arch_relocate(&breakpoint->insn, slot, &breakpoint->relocated)) ||
	    !task_write(thread->task, slot, breakpoint->relocated.code, breakpoint->relocated.size)) {
		arena_free_slot(thread->space, slot);
		return false;
	}
	breakpoint->slot = slot;
	breakpoint->generation = ++thread->space->generation;
	return true;
}

uint64_t breakpoint_way_past(struct thread *thread, struct breakpoint *breakpoint)
{
	uint64_t moved = ENGINE_ASK(thread->space->tracee, moved_to, thread->space, breakpoint->insn.address);
	if (moved)
		return moved;
	if (breakpoint->planted && !breakpoint->slot && !fill_slot(thread, breakpoint))
		breakpoint_unplant(thread, breakpoint);
	return breakpoint->planted ? breakpoint->slot : breakpoint->insn.address;
}

struct breakpoint *breakpoint_leave_slot(struct thread *thread)
{
	uint64_t pc = arch_pc(task_regs(thread->task));
	struct breakpoint *breakpoint = breakpoint_at(thread->space, arena_owner(thread->space, pc));
	for (size_t i = 0; breakpoint && i < breakpoint->relocated.point_count; i++) {
		struct resume_point point = breakpoint->relocated.points[i];
		if (breakpoint->slot + point.offset != pc)
			continue;
		struct regs *regs = task_change_regs(thread->task);
		arch_resume_at(regs, point);
		meter_cancel_extra_work(thread->meter);
		return point.pending || arch_syscall_may_restart(regs) ? breakpoint : NULL;
	}
	return NULL;
}

void breakpoints_forget(struct address_space *space, struct span span)
{
	size_t kept = 0;
	FOR_EACH(each, space->breakpoints) {
		if (!span_holds(span, (*each)->insn.address)) {
			space->breakpoints[kept++] = *each;
			continue;
		}
		arena_free_slot(space, (*each)->slot);
		address_map_remove(&space->breakpoints_by_address, (*each)->insn.address);
		free(*each);
	}
	TRUNCATE(space->breakpoints, kept);
}

void breakpoints_rewrite_since(struct thread *thread, uint64_t generation)
{
	struct address_space *space = thread->space;
	for (ptrdiff_t i = 0; i < arrlen(space->breakpoints); i++) {
		struct breakpoint *breakpoint = space->breakpoints[i];
		if (breakpoint->generation <= generation)
			continue;
		if (breakpoint->slot)
			task_write(thread->task, breakpoint->slot, breakpoint->relocated.code,
				   breakpoint->relocated.size);
		if (!ENGINE_ASK(space->tracee, covers, space, breakpoint->insn.address))
			write_first_bytes(thread, breakpoint, breakpoint->planted);
	}
}

bool breakpoint_expect(struct thread *thread, uint64_t address)
{
	struct breakpoint *breakpoint = breakpoint_plant(thread, address);
	if (breakpoint)
		breakpoint->expected++;
	return breakpoint;
}

void breakpoint_arrived(struct thread *thread, uint64_t address)
{
	struct breakpoint *breakpoint = breakpoint_at(thread->space, address);
	if (breakpoint && breakpoint->expected)
		breakpoint->expected--;
}

void breakpoint_expect_mmap(struct thread *thread, uint64_t return_address, uint64_t size)
{
	breakpoint_arrived(thread, thread->mmap_return);
	thread->mmap_return = breakpoint_expect(thread, return_address) ? return_address : 0;
	thread->mmap_size = size;
}

void breakpoint_note_trap(struct thread *thread, struct breakpoint *breakpoint, const char *reason)
{
	const struct tracee_options *options = &thread->space->tracee->options;
	const struct loaded *loaded =
		breakpoint->trap_noted ? NULL : space_module_at(thread->space, breakpoint->insn.address);
	if (!loaded)
		return;
	SCOPED(free)
	char *text = text_format("0x%jx@%s: %s", (uintmax_t)(breakpoint->insn.address - loaded->module.bias),
				 path_base(loaded->module.binary->path), reason);
	breakpoint->trap_noted = true;
	options->on_trap(options->context, text);
}

bool relocated_find_original(const struct relocated *code, uint64_t offset, struct frame_registers *frame)
{
	for (size_t i = 0; i < code->point_count; i++) {
		if (code->points[i].offset != offset)
			continue;
		frame->pc = code->points[i].pc;
		frame->values[arch.dwarf_sp] += code->points[i].pushed;
		return true;
	}
	return false;
}

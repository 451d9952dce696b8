#include "tracee/stacks.h"

#include "base/text.h"
#include "tracee/goroutine.h"

#include <ucontext.h>

enum { MAX_FRAMES = 4096, MAX_FRAME_SIZE = 16 << 20 };
static const uint64_t max_stack_growth = UINT64_C(1) << 36;

static uint64_t frame_from(struct task *task, uint64_t base, struct frame_rule rule)
{
	uint64_t frame = base + (uint64_t)(int64_t)rule.offset;
	return !rule.known || (rule.indirect && !task_read(task, frame, &frame, sizeof frame)) ? 0 : frame;
}

uint64_t stack_frame(struct task *task, const struct regs *regs, struct frame_rule rule)
{
	return frame_from(task, arch_dwarf_register(regs, rule.reg), rule);
}

uint64_t stack_return_address(struct task *task, const struct regs *regs, struct frame_rule rule, uint64_t frame)
{
	uint64_t address = 0;
	if (rule.return_is_in_register && regs)
		arch_return_address(regs, task_memory(task), &address);
	else if (!rule.return_is_in_register && frame)
		task_read(task, frame + (uint64_t)(int64_t)rule.return_offset, &address, sizeof address);
	return arch_code_address(address);
}

struct frame_rule stack_rule_at(const struct address_space *space, uint64_t pc)
{
	const struct loaded *loaded = space_module_at(space, pc);
	return loaded ? binary_frame_rule(loaded->module.binary, pc - loaded->module.bias) : (struct frame_rule){ 0 };
}

void stack_find_own(struct thread *thread, const struct mapping *mappings, uint64_t inside)
{
	size_t count = COUNT_UP_TO(mappings, inside);
	const struct mapping *mapping = count ? &mappings[count - 1] : NULL;
	// A stack from the heap has no known bottom, and is told from its neighbours as a coroutine's is.
	if (!mapping || text_equal(mapping->path, "[heap]")) {
		thread->own_stack = (struct span){ inside, inside };
		return;
	}
	thread->own_stack.start = mapping->span.start;
	if (!thread->own_stack.end)
		thread->own_stack.end = mapping->span.end;
	if (text_equal(mapping->path, "[stack]") && count > 1)
		thread->own_stack.start = GREATER(mapping[-1].span.end, mapping->span.end - max_stack_growth);
}

static struct coroutine_stack *known_stack(const struct address_space *space, uint64_t sp)
{
	size_t count = COUNT_UP_TO(space->stacks, sp);
	return count && sp <= space->stacks[count - 1].span.end ? &space->stacks[count - 1] : NULL;
}

// Takes out the stacks that overlap it. One that was found by unwinding is the same stack, seen further.
static struct coroutine_stack *add_stack(struct address_space *space, struct coroutine_stack stack)
{
	size_t at = COUNT_UP_TO(space->stacks, stack.span.end);
	for (; at && space->stacks[at - 1].span.end >= stack.span.start; at--) {
		struct coroutine_stack old = space->stacks[at - 1];
		if (!stack.announced) {
			stack.span = (struct span){ LESSER(stack.span.start, old.span.start),
						    GREATER(stack.span.end, old.span.end) };
			stack.id = old.id;
		}
		arrdel(space->stacks, at - 1);
	}
	INSERT(space->stacks, at, stack);
	space->stacks_generation++;
	return &space->stacks[at];
}

void stack_announce(struct address_space *space, struct span span)
{
	if (span.start < span.end)
		add_stack(space, (struct coroutine_stack){ { span.start + 1, span.end }, span.end, true });
}

// The frame of the outermost function that unwind tables lead to.
static uint64_t unwind_to_top(struct thread *thread, const struct regs *regs)
{
	struct task *task = thread->task;
	uint64_t sp = arch_sp(regs), fp = arch_dwarf_register(regs, arch.dwarf_fp), pc = arch_pc(regs);
	struct frame_rule rule = stack_rule_at(thread->space, pc);
	rule = rule.known ? rule : frame_rule_at_entry();
	uint64_t frame = stack_frame(task, regs, rule);
	// With a link register, the innermost function may have no frame.
	for (int depth = 0; depth < MAX_FRAMES && frame >= sp + (depth > 0) && frame - sp < MAX_FRAME_SIZE; depth++) {
		sp = frame;
		if (known_stack(thread->space, sp) ||
		    !(pc = stack_return_address(task, depth ? NULL : regs, rule, frame)))
			break;
		if (rule.fp_saved)
			task_read(task, frame + (uint64_t)(int64_t)rule.fp_offset, &fp, sizeof fp);
		rule = stack_rule_at(thread->space, pc - 1);
		if (rule.outermost || (rule.reg != arch.dwarf_sp && rule.reg != arch.dwarf_fp))
			break;
		frame = frame_from(task, rule.reg == arch.dwarf_sp ? sp : fp, rule);
	}
	return sp;
}

static bool find_goroutine(struct thread *thread, const struct regs *regs, struct position *out)
{
	for (unsigned attempt = 0; attempt < 2; attempt++) {
		uint64_t goroutine = arch_goroutine(regs, task_memory(thread->task), attempt);
		struct goroutine g;
		if (goroutine && task_read(thread->task, goroutine, &g, sizeof g) &&
		    goroutine_runs_at(&g, arch_sp(regs), thread->space->has_c_library)) {
			*out = (struct position){ goroutine, GOROUTINE_TOP - g.stack.end, true, true };
			return true;
		}
	}
	return false;
}

void stack_ensure_own(struct thread *thread, uint64_t sp)
{
	if (thread->own_stack.start)
		return;
	SCOPED(mappings_free) struct mapping *mappings = mappings_read(thread->task);
	stack_find_own(thread, mappings, thread->own_stack.end ? thread->own_stack.end - 1 : sp);
}

struct position stack_position(struct thread *thread, const struct regs *regs)
{
	struct position position = { 0 };
	uint64_t sp = arch_sp(regs);
	if (!span_holds(thread->alternate_stack, sp))
		thread->alternate_stack = (struct span){ 0 };
	if (thread->space->is_go && find_goroutine(thread, regs, &position))
		return position;
	if (thread->alternate_stack.end)
		return thread->alternate_position;
	const struct coroutine_stack *stack = known_stack(thread->space, sp);
	if (!stack)
		stack_ensure_own(thread, sp);
	if (!stack && sp >= thread->own_stack.start && sp <= thread->own_stack.end)
		return position;
	if (!stack) {
		uint64_t top = unwind_to_top(thread, regs);
		stack = add_stack(thread->space, (struct coroutine_stack){ .span = { sp, top }, .id = top });
	}
	return (struct position){ .stack = stack->id, .shared_thread = !stack->announced };
}

struct position stack_position_below(struct thread *thread, uint64_t sp, uint64_t top)
{
	const struct coroutine_stack *stack = known_stack(thread->space, sp);
	if (!stack && sp >= thread->own_stack.start && sp <= thread->own_stack.end)
		return (struct position){ 0 };
	if (!stack)
		stack = add_stack(thread->space, (struct coroutine_stack){ .span = { sp, top }, .id = top });
	return (struct position){ .stack = stack->id, .shared_thread = !stack->announced };
}

struct span stack_extent(const struct thread *thread, uint64_t sp)
{
	const struct coroutine_stack *stacks = thread->space->stacks, *known = known_stack(thread->space, sp);
	size_t below = COUNT_UP_TO(stacks, sp);
	if (known)
		return known->span;
	return (struct span){ below ? GREATER(thread->own_stack.start, stacks[below - 1].span.end + 1)
				    : thread->own_stack.start,
			      below < arrlenu(stacks) ? LESSER(thread->own_stack.end, stacks[below].span.start)
						      : thread->own_stack.end };
}

// A handler is nested in what it interrupts, so an alternate stack is placed just below the interrupted frame.
void stack_note_handler(struct thread *thread)
{
	const struct regs *regs = task_regs(thread->task);
	stack_t stack;
	if (!task_read(thread->task, arch_signal_context(regs) + offsetof(ucontext_t, uc_stack), &stack, sizeof stack))
		return;
	struct span span = { (uintptr_t)stack.ss_sp, (uintptr_t)stack.ss_sp + stack.ss_size };
	if (!span_holds(span, arch_sp(regs)) || span_holds(span, arch_sp(&thread->interrupted)))
		return;
	struct position position = stack_position(thread, &thread->interrupted);
	position.offset += arch_sp(&thread->interrupted) - arch.red_zone - span.end;
	thread->alternate_stack = span;
	thread->alternate_position = position;
}

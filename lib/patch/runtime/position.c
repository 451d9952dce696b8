#include "patch/runtime/position.h"

#include "patch/runtime/memory.h"
#include "tracee/goroutine.h"

bool read_own_word(void *context __attribute__((unused)), uint64_t address, uint64_t *out)
{
	*out = *(const uint64_t *)address;
	return true;
}

static bool holds(const struct runtime_stack *stack, uint64_t sp)
{
	return stack->span.start && sp >= stack->span.start && sp <= stack->span.end;
}

// A register that is said to have the goroutine may have anything, and a fault here could cost the program its handler.
static const struct goroutine *goroutine_at(const struct runtime_space *space, uint64_t goroutine)
{
	for (size_t i = 0; i < GO_HEAPS && space->go_heaps[i].end; i++)
		if (goroutine >= space->go_heaps[i].start &&
		    goroutine <= space->go_heaps[i].end - sizeof(struct goroutine))
			return goroutine % sizeof(uint64_t) ? NULL : (const struct goroutine *)goroutine;
	return NULL;
}

static bool find_goroutine(const struct runtime_block *block, uint64_t sp, struct runtime_stack *out)
{
	const struct regs *regs = &block->frame.regs;
	for (unsigned attempt = 0; attempt < 1U + arch_has_thread_pointer(regs); attempt++) {
		uint64_t goroutine = arch_goroutine(regs, OWN_MEMORY, attempt);
		const struct goroutine *g = goroutine_at(block->space, goroutine);
		if (g && goroutine_runs_at(g, sp, block->space->has_c_library)) {
			*out = (struct runtime_stack){ g->stack, goroutine, GOROUTINE_TOP - g->stack.end, true, true };
			return true;
		}
	}
	return false;
}

// Sets *found to the coroutine's stack around sp, or else its span to the gap between two. False while they change.
static bool search_table(const struct runtime_space *space, uint64_t sp, struct runtime_stack *found)
{
	uint64_t version = __atomic_load_n(&space->stacks_version, __ATOMIC_ACQUIRE);
	const struct stack_table *table = __atomic_load_n(&space->stacks, __ATOMIC_ACQUIRE);
	uint64_t count = table ? table->count : 0, below = 0;
	for (uint64_t end = count; below < end;) {
		uint64_t middle = (below + end) / 2;
		if (table->stacks[middle].span.start <= sp)
			below = middle + 1;
		else
			end = middle;
	}
	if (below && holds(&table->stacks[below - 1], sp))
		*found = table->stacks[below - 1];
	else
		*found = (struct runtime_stack){ .span = { below ? table->stacks[below - 1].span.end + 1 : 0,
							   below < count ? table->stacks[below].span.start - 1
									 : UINT64_MAX } };
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return version % 2 == 0 && version == __atomic_load_n(&space->stacks_version, __ATOMIC_RELAXED);
}

bool position_is_announced(const struct runtime_space *space, struct span span)
{
	struct runtime_stack found;
	return search_table(space, span.end, &found) && found.id == span.end && !found.shared_thread &&
	       found.span.start == span.start + 1;
}

static bool find_known(struct runtime_block *block, uint64_t sp, struct runtime_stack *out)
{
	if (block->space->is_go && find_goroutine(block, sp, out))
		return true;
	*out = block->alternate_stack;
	if (holds(out, sp))
		return true;
	block->alternate_stack.span.start = 0;
	if (!search_table(block->space, sp, out))
		return false;
	if (out->id)
		return true;
	out->span.start = GREATER(out->span.start, block->own_stack.span.start);
	out->span.end = LESSER(out->span.end, block->own_stack.span.end);
	return holds(&block->own_stack, sp);
}

struct runtime_stack position_find(struct runtime_block *block)
{
	uint64_t sp = arch_frame_sp(&block->frame);
	struct runtime_stack stack;
	bool is_known = find_known(block, sp, &stack);
	if (!is_known) {
		ask_perforate(block, REQUEST_STACK, 0, 0);
		is_known = find_known(block, sp, &stack);
	}
	if (!is_known)
		stack = block->asked_stack;
	// A goroutine's stack may be another's a moment later, and any stack in Go's heap may be a goroutine's.
	block->stack_start = stack.span.start;
	block->stack_size = is_known && !block->space->is_go ? stack.span.end - stack.span.start + 1 : 0;
	block->stack_offset = stack.offset;
	block->goroutine =
		is_known && stack.is_goroutine && stack.id == arch_frame_goroutine(&block->frame) ? stack.id : 0;
	block->shared_thread = stack.shared_thread;
	return stack;
}

uint64_t position_frame(const struct runtime_block *block, struct frame_rule rule)
{
	uint64_t frame = arch_dwarf_register(&block->frame.regs, rule.reg) + (uint64_t)(int64_t)rule.offset;
	return !rule.known ? 0 : rule.indirect ? *(const uint64_t *)frame : frame;
}

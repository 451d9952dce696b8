#include "patch/runtime/site_state.h"

#include "patch/runtime/memory.h"
#include "patch/runtime/position.h"

#include <signal.h>

// A fault costs a stop, which null pointers and small integers are spared. Only the kernel's addresses have that bit.
enum { LOWEST_ADDRESS = 4096, KERNEL_BIT = 55 };

static bool was_readable(const struct runtime_block *block, uint64_t address)
{
	uint64_t sp = arch_frame_sp(&block->frame);
	if (sp - block->stack_start < block->stack_size && address >= sp &&
	    address - block->stack_start < block->stack_size)
		return true;
	const struct readable_table *table = __atomic_load_n(&block->space->readable, __ATOMIC_ACQUIRE);
	uint64_t below = 0;
	for (uint64_t end = table ? table->count : 0; below < end;) {
		uint64_t middle = (below + end) / 2;
		if (table->spans[middle].start <= address)
			below = middle + 1;
		else
			end = middle;
	}
	return below && span_holds(table->spans[below - 1], address);
}

// A fault whose signal is blocked costs the process its handler until perforate has put that back, and another thread
// may need it meanwhile. So a thread that blocks faults risks only what was readable.
static bool read_word(struct runtime_block *block, uint64_t address, uint64_t *out)
{
	if (UNLIKELY(block->signal_mask & (1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1))) && !was_readable(block, address)) {
		ask_perforate(block, REQUEST_WORD, address, 0);
		*out = block->arguments[0];
		return block->arguments[1];
	}
	if (LIKELY(arch_try_read(address, out)))
		return true;
	block->account.has_worked = true;
	return false;
}

// It reads whole aligned words, which never reach into a page that the value does not.
static bool read_value(void *context, uint64_t address, size_t size, uint64_t *out)
{
	uint64_t skipped = address % 8, low, high = 0;
	if (address < LOWEST_ADDRESS || address >> KERNEL_BIT & 1 || !read_word(context, address - skipped, &low) ||
	    (skipped + size > 8 && !read_word(context, address - skipped + 8, &high)))
		return false;
	uint64_t bits = skipped ? low >> 8 * skipped | high << (64 - 8 * skipped) : low;
	*out = size < 8 ? bits & ((UINT64_C(1) << 8 * size) - 1) : bits;
	return true;
}

static const struct call_site *find_call_site(void *context, uint64_t address, unsigned frames)
{
	struct runtime_block *block = context;
	address = arch_code_address(address);
	uint64_t key = address | (uint64_t)frames << KEY_ADDRESS_BITS;
	if (address < LOWEST_ADDRESS || address >> KEY_ADDRESS_BITS)
		return NULL;
	const struct address_entry *entry = address_table_find(&block->space->call_sites, key);
	if (UNLIKELY(!entry)) {
		ask_perforate(block, REQUEST_CALL_SITE, key, 0);
		entry = address_table_find(&block->space->call_sites, key);
	}
	return entry ? (const struct call_site *)entry->value : NULL;
}

static struct innermost_frame find_innermost(void *context)
{
	const struct runtime_block *block = context;
	const struct span *goroutine_stack = (const struct span *)block->goroutine;
	struct frame_rule rule = block->site->frame;
	return (struct innermost_frame){
		.rule = rule,
		.address = position_frame(block, rule),
		.sp = arch_frame_sp(&block->frame),
		.fp = arch_frame_fp(&block->frame),
		.link = rule.return_is_in_register ? arch_frame_return_address(&block->frame) : 0,
		.stack_offset = goroutine_stack ? GOROUTINE_TOP - goroutine_stack->end : block->stack_offset,
	};
}

void site_state_start(struct runtime_block *block)
{
	struct site_state *state = &block->account.site;
	state->source.regs = &block->frame.regs;
	state->source.read = read_value;
	state->source.context = block;
	state->find_call_site = find_call_site;
	state->find_innermost = find_innermost;
}

#include "sample/unwind.h"

#include "binary/plt.h"
#include "binary/symbols.h"
#include "sample/rules.h"

enum { MOST_FRAMES = 1024 };

struct place {
	struct unwind_rules rules;
	uint32_t function; // Only for code in a file.
	bool is_glue;	   // A PLT stub or a signal's trampoline, which no spec names: its samples go to its caller.
};

struct unwinder {
	struct stack_counts *counts;
	struct {
		struct code_address key;
		struct place value;
	} * places;	     // map
	uint32_t *functions; // array, reused
};

struct unwinder *unwinder_create(struct stack_counts *counts)
{
	struct unwinder *unwinder = NEW(struct unwinder);
	unwinder->counts = counts;
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	for (ptrdiff_t i = 0; i < hmlen(unwinder->places); i++)
		unwind_rules_release(&unwinder->places[i].value.rules);
	hmfree(unwinder->places);
	arrfree(unwinder->functions);
	free(unwinder);
}

static struct place study(struct stack_counts *counts, struct code_address at)
{
	struct place place = { 0 };
	struct span function = { .start = NO_FUNCTION }, stub;
	if (!at.binary)
		return place;
	place.rules = unwind_rules_at(at.binary, at.address);
	place.is_glue = place.rules.is_signal_frame || binary_plt_stub(at.binary, at.address, &stub);
	if (!place.is_glue)
		binary_function_around(at.binary, at.address, &function);
	place.function = stack_counts_function(counts, (struct code_address){ at.binary, function.start });
	return place;
}

// It lasts until the next call.
static const struct place *place_at(struct unwinder *unwinder, const struct code_range *range, uint64_t address)
{
	struct code_address at = { 0 };
	if (range && range->binary)
		at = (struct code_address){ range->binary, address - range->bias };
	ptrdiff_t index = hmgeti(unwinder->places, at);
	if (index < 0) {
		index = hmlen(unwinder->places);
		hmput(unwinder->places, at, study(unwinder->counts, at));
	}
	return &unwinder->places[index].value;
}

static uint32_t jit_function(struct unwinder *unwinder, const struct layout *layout, pid_t tid, uint64_t address)
{
	jit_code_notice(layout_jit_code(layout), tid);
	return stack_counts_jit_function(unwinder->counts, layout_jit_code(layout), address);
}

enum step { STEP_ON, STEP_AT_END, STEP_LOST };

static enum step step_out(const struct unwind_rules *rules, struct word_reader memory, struct frame_registers *frame)
{
	uint64_t sp = frame->values[arch.dwarf_sp], pc = frame->pc;
	if (rules->is_outermost || (!rules->frame_address && !frame->values[arch.dwarf_fp]))
		return STEP_AT_END;
	if (!(rules->frame_address ? unwind_rules_apply(rules, memory, frame)
				   : arch_follow_frame_pointer(frame, memory)))
		return STEP_LOST;
	if (!frame->pc)
		return STEP_AT_END;
	// A handler may have a stack of its own, and a function whose return address is in a register may have no
	// frame.
	bool has_moved = frame->values[arch.dwarf_sp] > sp || (frame->values[arch.dwarf_sp] == sp && frame->pc != pc);
	return has_moved || rules->is_signal_frame ? STEP_ON : STEP_LOST;
}

struct unwound unwind(struct unwinder *unwinder, const struct snapshot *snapshot, struct layout *layout,
		      struct task *task)
{
	struct frame_registers frame = snapshot->registers;
	enum step step = STEP_ON;
	bool made_call = false;
	uint32_t innermost = 0;
	CLEAR(unwinder->functions);
	for (size_t depth = 0; step == STEP_ON && depth < MOST_FRAMES; depth++) {
		// After a call that never returns, the return address is in the next function.
		uint64_t address = frame.pc - made_call;
		const struct code_range *range = layout_find(layout, task, address, snapshot->time);
		if (!range && depth)
			break;
		const struct place *place = place_at(unwinder, range, address);
		uint32_t function = range && range->binary ? place->function
							   : jit_function(unwinder, layout, snapshot->tid, address);
		innermost = depth ? innermost : function;
		if (!place->is_glue)
			arrput(unwinder->functions, function);
		made_call = !place->rules.is_signal_frame;
		step = step_out(&place->rules, snapshot->memory, &frame);
	}
	if (!arrlen(unwinder->functions))
		arrput(unwinder->functions, innermost);
	return (struct unwound){ stack_counts_stack(unwinder->counts, unwinder->functions), step == STEP_AT_END };
}

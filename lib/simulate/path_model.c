#include "simulate/path_model.h"

#include "base/memory.h"
#include "simulate/cycles.h"
#include "simulate/hierarchy.h"

#include <string.h>

static struct path_model *allocate_model(const struct path_source *source, uint32_t line)
{
	enum { HOST_LINE = 64 };
	struct record_plan plan = { .line = line };
	for (size_t i = 0; i < source->length; i++)
		arch_plan_record(&source->insns[i], &plan);
	size_t size =
		sizeof(struct path_model) + (plan.length + PART_WORDS - 1U) / PART_WORDS * sizeof(struct model_part);
	size = (size + HOST_LINE - 1) / HOST_LINE * HOST_LINE;
	struct path_model *model = aligned_alloc(HOST_LINE, size);
	if (!model)
		out_of_memory();
	memset(model, 0, size);
	model->length = plan.length;
	model->details = allocate(1, sizeof *model->details + plan.length * sizeof *model->details->words);
	return model;
}

void path_model_destroy(struct path_model *model)
{
	if (model)
		free(model->details);
	free(model);
}

static void set_test(struct path_model *model, size_t at, uint64_t displacement, uint32_t room)
{
	model->parts[at / PART_WORDS].displacements[at % PART_WORDS] = displacement;
	model->parts[at / PART_WORDS].room[at % PART_WORDS] = (uint8_t)(room <= UINT8_MAX ? room : 0);
}

// A line is tested by its first two bytes. Where either misses, the whole instruction goes to the last level.
static void add_fetch(struct path_model *model, const struct insn *insn, uint32_t instruction,
		      const struct record_plan *plan)
{
	struct access fetch = { .displacement = (int64_t)(insn->address | FETCHED), .size = insn->size };
	for (size_t i = 0; i < plan->fetch_count; i++) {
		uint64_t start = plan->fetched_line - (plan->fetch_count - 1 - i) * plan->line;
		model->details->words[plan->fetch_at + i] =
			(struct modelled_word){ { .access = fetch }, instruction, true };
		set_test(model, plan->fetch_at + i, start | FETCHED, plan->line - 1);
	}
}

static void add_accesses(struct path_model *model, uint32_t instruction, const struct record_plan *plan)
{
	for (const struct recorded_access *each = plan->accesses; each < plan->accesses + plan->access_count; each++) {
		const struct access *access = &each->access;
		model->details->words[each->at] = (struct modelled_word){ *each, instruction, false };
		if (!access->lanes && access->size <= plan->line)
			set_test(model, each->at, (uint64_t)access->displacement, plan->line - access->size + 1);
	}
	if (plan->target_at) { // Its word is made to test the latest line of code again, which changes nothing.
		model->has_target = true;
		set_test(model, plan->target_at, plan->fetched_line | FETCHED, plan->line - 1);
	}
}

static void add_branch(struct path_model *model, const struct insn *insn, uint32_t instruction, bool taken)
{
	model->details->branches[model->branch_count++] =
		(struct branch){ instruction, insn->address % (1 << BRANCH_ADDRESS_BITS), taken };
}

struct path_model *path_model_create(const struct path_source *source, uint32_t line)
{
	struct path_model *model = allocate_model(source, line);
	struct record_plan plan = { .line = line };
	uint64_t fixed[SIM_EVENT_COUNT] = { 0 };
	for (size_t i = 0; i < source->length && !source->is_left_out; i++) {
		const struct insn *insn = &source->insns[i];
		uint32_t instruction = model->last_instruction = source->first_instruction + (uint32_t)i;
		arch_plan_record(insn, &plan);
		add_fetch(model, insn, instruction, &plan);
		cycles_add_fixed(insn, 1, fixed);
		if (!source->has_record)
			continue;
		add_accesses(model, instruction, &plan);
		if (insn->flow == FLOW_BRANCH)
			add_branch(model, insn, instruction, source->taken >> i & 1);
		if (plan.target_at)
			model->jump_address = insn->address;
		if (arch_is_repeated(insn))
			model->details->repetition = (uint8_t)arch_slowness(insn);
	}
	memcpy(model->branches, model->details->branches, sizeof model->branches);
	model->fixed = fixed[SIM_LOADS] | (fixed[SIM_STORES] | fixed[SIM_CYCLES] << FIXED_COUNT_BITS)
						  << FIXED_COUNT_BITS;
	return model;
}

#include "simulate/path_model.h"

#include "base/containers.h"
#include "simulate/cycles.h"

#include <string.h>

enum { MOST_DATA = MAX_FRAGMENT_INSNS * MAX_ACCESSES, MOST_LINES = 2 * MAX_FRAGMENT_INSNS };

struct draft {
	const struct cache_model *caches;
	struct hit_test tests[MOST_DATA];
	uint64_t lines[MOST_LINES];
	struct modelled_access accesses[MOST_DATA + MAX_FRAGMENT_INSNS];
	size_t access_count;
	uint8_t repetition;
	bool needs_details;	  // The tests cannot stand for its accesses.
	struct path_model *model; // Without room for its arrays.
};

static uint64_t sets_of(const struct draft *draft, struct cache_shape shape)
{
	return shape.size / shape.ways / draft->caches->line;
}

static void add_fetch(struct draft *draft, const struct insn *insn, uint32_t instruction)
{
	uint64_t line = draft->caches->line;
	uint8_t *count = &draft->model->counts.lines;
	struct access fetch = { .displacement = (int64_t)insn->address, .size = insn->size };
	draft->accesses[draft->access_count++] = (struct modelled_access){ { .access = fetch }, instruction, true };
	for (uint64_t start = insn->address & -line; start < insn->address + insn->size; start += line)
		if (!*count || draft->lines[*count - 1] != start)
			draft->lines[(*count)++] = start;
}

// The order of lines matters only within a set. So if no two share one, each needs one test however often it is
// entered.
static void drop_repeated_lines(struct draft *draft)
{
	uint64_t span = sets_of(draft, draft->caches->l1i) * draft->caches->line, kept[MOST_LINES];
	uint8_t count = 0;
	for (const uint64_t *line = draft->lines; line < draft->lines + draft->model->counts.lines; line++) {
		size_t at = 0;
		while (at < count && (kept[at] - *line) % span)
			at++;
		if (at < count && kept[at] != *line)
			return;
		kept[at] = *line;
		count = (uint8_t)(count + (at == count));
	}
	memcpy(draft->lines, kept, count * sizeof *kept);
	draft->model->counts.lines = count;
}

// It joins the test before it if it can.
static void add_test(struct draft *draft, const struct recorded_access *recorded)
{
	int64_t line = draft->caches->line, start = recorded->access.displacement, size = recorded->access.size;
	struct hit_test *next = &draft->tests[draft->model->counts.data];
	uint16_t index = (uint16_t)(draft->access_count - 1);
	if (next != draft->tests && next[-1].at == recorded->at) {
		int64_t distance = (int64_t)((uint64_t)start - next[-1].displacement),
			joined = line + 1 - next[-1].room;
		int64_t span = distance > -line && distance < line
				       ? GREATER(joined, distance + size) - LESSER(distance, INT64_C(0))
				       : INT64_MAX;
		if (span <= line) {
			next[-1].displacement += (uint64_t)LESSER(distance, INT64_C(0));
			next[-1].room = (uint16_t)(line + 1 - span);
			next[-1].last = index;
			return;
		}
	}
	*next = (struct hit_test){ (uint64_t)start, (uint16_t)(line + 1 - size), recorded->at, index, index };
	draft->model->counts.data++;
}

static void add_accesses(struct draft *draft, uint32_t instruction, const struct record_plan *plan)
{
	for (const struct recorded_access *each = plan->accesses; each < plan->accesses + plan->access_count; each++) {
		draft->accesses[draft->access_count++] = (struct modelled_access){ *each, instruction, false };
		draft->needs_details |= each->access.lanes || each->access.size > plan->line;
		if (!draft->needs_details)
			add_test(draft, each);
	}
}

static void add_instructions(struct draft *draft, const struct path_source *source)
{
	struct path_model *model = draft->model;
	struct record_plan plan = { .line = draft->caches->line };
	uint64_t fixed[SIM_EVENT_COUNT] = { 0 };
	for (size_t i = 0; i < source->length; i++) {
		const struct insn *insn = &source->insns[i];
		uint32_t instruction = source->first_instruction + (uint32_t)i;
		arch_plan_record(insn, &plan);
		if (source->is_left_out)
			continue;
		if (plan.enters_line)
			add_fetch(draft, insn, instruction);
		cycles_add_fixed(insn, 1, fixed);
		if (!source->has_record)
			continue;
		add_accesses(draft, instruction, &plan);
		if (insn->flow == FLOW_BRANCH) {
			model->branch_codes[model->branch_count] = branch_code(insn->address, source->taken >> i & 1);
			model->branch_places[model->branch_count++] = (uint8_t)i;
		}
		model->has_target = plan.target_at;
		model->jump_address = (uint32_t)insn->address;
		draft->repetition = arch_is_repeated(insn) ? (uint8_t)arch_slowness(insn) : 0;
	}
	model->length = plan.length;
	model->fixed = fixed[SIM_LOADS] | (fixed[SIM_STORES] | fixed[SIM_CYCLES] << FIXED_COUNT_BITS)
						  << FIXED_COUNT_BITS;
}

struct path_model *path_model_create(const struct path_source *source, const struct cache_model *caches,
				     struct model_table *table)
{
	struct path_model head = { .first_instruction = source->first_instruction,
				   .last_place = (uint8_t)(source->length - 1) };
	struct draft draft;
	draft.caches = caches;
	draft.model = &head;
	draft.access_count = draft.repetition = 0;
	// The two lines of a test get the same time, which orders them only if they are in different sets.
	draft.needs_details = sets_of(&draft, caches->l1d) == 1;
	add_instructions(&draft, source);
	drop_repeated_lines(&draft);
	if (draft.needs_details) { // No line starts there, so the first test always fails.
		head.counts = (struct test_counts){ .lines = 1 };
		draft.lines[0] = 1;
	}
	size_t tests = head.counts.data * sizeof *draft.tests, lines = head.counts.lines * sizeof *draft.lines,
	       accesses = draft.access_count * sizeof *draft.accesses;
	struct path_model *model = pool_allocate(&table->memory, sizeof head + tests + lines, CACHE_LINE_SIZE);
	*model = head;
	memcpy(mempcpy(model->tests, draft.tests, tests), draft.lines, lines);
	model->details =
		pool_allocate(&table->details, sizeof *model->details + accesses, _Alignof(struct path_details));
	*model->details = (struct path_details){ .repetition = draft.repetition, .count = draft.access_count };
	memcpy(model->details->accesses, draft.accesses, accesses);
	return model;
}

void model_table_release(struct model_table *table)
{
	arrfree(table->by_path);
	pool_release(&table->memory);
	pool_release(&table->details);
}

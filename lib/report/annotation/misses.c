#include "report/annotation/misses.h"

#include "base/text.h"
#include "report/common/by_function.h"

enum { LINES_SHOWN = 5, LINES_SHOWN_IF_VERBOSE = 50 };

// A source line of one function or, where no line is known, one instruction.
struct line_misses {
	const struct code_function *function;
	uint64_t address;
	uint32_t source, line;
	double counts[SIM_EVENT_COUNT];
	double cost;
};

static bool has_misses(const double *counts)
{
	for (enum simulated_event event = 0; counts && event < SIM_EVENT_COUNT; event++)
		if (miss_titles[event] && counts[event] > 0)
			return true;
	return false;
}

static int compare_places(const void *left, const void *right)
{
	const struct line_misses *a = left, *b = right;
	if (a->function != b->function || a->line != b->line)
		return a->function != b->function ? ORDER(a->function, b->function) : ORDER(a->line, b->line);
	return a->line ? ORDER(a->source, b->source) : ORDER(a->address, b->address);
}

static int compare_costs(const void *left, const void *right)
{
	const struct line_misses *a = left, *b = right;
	return a->cost != b->cost ? ORDER(b->cost, a->cost) : compare_places(a, b);
}

// Unless a simulated event is asked for, lines are picked by the cycles that they lose.
static void add_instructions(struct line_misses **all, struct annotation_request request,
			     const struct code_function *function, const struct code_block *block)
{
	struct block_slice slice = block_slice_of(request, block);
	for (const struct code_instruction *at = slice.first; at < slice.end; slice.address += at++->size) {
		struct line_misses one = { function, slice.address, at->source, at->line, { 0 }, 0 };
		if (!at->simulated)
			continue;
		memcpy(one.counts, at->simulated, sizeof one.counts);
		one.cost = request.event >= CODE_FIRST_SIMULATED
				   ? code_instruction_count(block, at, request.event)
				   : one.counts[SIM_CYCLES] - block->count * (CYCLES_PER_INSTRUCTION);
		arrput(*all, one);
	}
}

static struct line_misses *lines_of(const struct annotation *annotation)
{
	SCOPED(array_free) struct line_misses *all = NULL;
	struct line_misses *lines = NULL;
	FOR_EACH(excerpt, annotation->excerpts)
		FOR_EACH(block, excerpt->function->blocks)
			add_instructions(&all, annotation->request, excerpt->function, block);
	SORT(all, compare_places);
	for (size_t i = 0; i < arrlenu(all);) {
		struct line_misses line = all[i++];
		for (; i < arrlenu(all) && !compare_places(&line, &all[i]); i++) {
			line.cost += all[i].cost;
			for (size_t event = 0; event < SIM_EVENT_COUNT; event++)
				line.counts[event] += all[i].counts[event];
		}
		if (line.cost > 0 && has_misses(line.counts))
			arrput(lines, line);
	}
	SORT(lines, compare_costs);
	return lines;
}

void write_missing_lines(const struct annotation *annotation, struct style style, FILE *stream)
{
	SCOPED(array_free) struct line_misses *lines = lines_of(annotation);
	struct grid grid = { .indent = 2 };
	size_t most = style.verbose ? LINES_SHOWN_IF_VERBOSE : LINES_SHOWN;
	if (!lines)
		return;
	TRUNCATE(lines, LESSER(arrlenu(lines), most));
	if (annotation->request.event < CODE_FIRST_SIMULATED) { // The loss has no column to show the order.
		FOR_EACH(line, lines)
			line->cost = line->counts[SIM_CYCLES];
		SORT(lines, compare_costs);
	}
	add_miss_titles(&grid, "simulated misses at");
	FOR_EACH(line, lines) {
		SCOPED(free) char *name = abbreviated(line->function->name);
		SCOPED(free)
		char *place = line->line ? text_format("%s:%u in %s", path_base(line->function->sources[line->source]),
						       line->line, name)
					 : text_format("%jx in %s", (uintmax_t)line->address, name);
		add_miss_row(&grid, TONE_PLAIN, place, line->counts, annotation->simulated[SIM_CYCLES]);
	}
	fputc('\n', stream);
	grid_write(&grid, style, stream);
}

char *miss_note(const struct annotation *annotation, const struct code_instruction *instruction, struct style style)
{
	// Nearly all code misses once, when it first runs.
	static const double least_share = 0.005;
	char *note = NULL;
	for (enum simulated_event event = 0; instruction->simulated && event < SIM_EVENT_COUNT; event++) {
		double count = instruction->simulated[event];
		if (miss_titles[event] && count > (style.verbose ? 0 : least_share * annotation->simulated[event]))
			text_append(&note, "%s%s %s", note ? ", " : "misses: ", miss_titles[event],
				    show_count(count).text);
	}
	return note;
}

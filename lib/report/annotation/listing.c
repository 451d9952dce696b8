#include "report/annotation/listing.h"

#include "arch/disassembler.h"
#include "base/text.h"
#include "report/annotation/calls.h"
#include "report/annotation/misses.h"
#include "report/annotation/sources.h"
#include "report/common/by_function.h"
#include "report/common/grid.h"
#include "report/common/numbers.h"

enum { SHARE_WIDTH = 7, MOST_BARS = 6, NOTE_COLUMN = 24 };

struct listing {
	const struct annotation *annotation;
	struct style style;
	FILE *stream;
	struct source_file *sources; // map

	// Of the function that is being written.
	const struct code_function *function;
	struct flow flow;
	int count_width, address_width, bar_width;
	size_t depth;				// Of the loop that the block is in.
	const struct code_instruction *located; // The last whose source line was shown.
};

// The columns before the text. A bar stands for each loop that the line is in.
static char *margin(const struct listing *listing, const char *share, const char *count, const char *address)
{
	int bars = (int)LESSER(listing->depth, (size_t)MOST_BARS);
	return text_format("%*s %*s  %*s %-*.*s ", SHARE_WIDTH, share, listing->count_width, count,
			   listing->address_width, address, listing->bar_width, bars, "||||||||");
}

static void write_aside(const struct listing *listing, const char *text, enum tone tone)
{
	SCOPED(free) char *line = margin(listing, "", "", "");
	text_append(&line, "%s", text);
	write_line(line, tone, listing->style, listing->stream);
}

static void write_source(struct listing *listing, const struct code_instruction *instruction)
{
	const struct code_instruction *last = listing->located;
	if (!instruction->line || (last && last->line == instruction->line && last->source == instruction->source))
		return;
	const char *path = listing->function->sources[instruction->source];
	SCOPED(free)
	char *source =
		source_line(source_find(&listing->sources, listing->annotation->profile, path), instruction->line);
	SCOPED(free)
	char *text = text_format("# %s:%u%s%s", path_base(path), instruction->line, source && *source ? "  " : "",
				 source ? source : "");
	write_aside(listing, text, TONE_DIM);
	listing->located = instruction;
}

// What the block's last instruction did.
static char *ending_note(const struct listing *listing, const struct code_block *block)
{
	const struct block_location *target = target_of(listing->annotation, listing->function, block);
	bool leaves = target && (target->function != listing->function || block->end == BLOCK_CALLS);
	SCOPED(free) char *name = leaves ? place_name(target) : NULL;
	char *note = name ? text_format("-> %s", name) : NULL;
	if (!leaves && block->end != BLOCK_CALLS && code_block_has_target(block) &&
	    block->target < code_block_end(block) && block->target >= listing->function->blocks->address)
		note = text_copy("^ back");
	if (block->end != BLOCK_BRANCHES)
		return note;
	text_append(&note, "%s", note ? ", " : "");
	if (block->taken == 0 || block->taken == block->count)
		text_append(&note, "%s taken", block->taken == 0 ? "never" : "always");
	else
		text_append(&note, "taken %s, not %s", show_count(block->taken).text,
			    show_count(block->count - block->taken).text);
	return note;
}

static void write_note_below(const struct listing *listing, const char *note, enum tone tone)
{
	SCOPED(free) char *text = note ? text_format("  %s", note) : NULL;
	if (text)
		write_aside(listing, text, tone);
}

static void write_instruction(struct listing *listing, const struct code_block *block,
			      const struct code_instruction *instruction, uint64_t address, const char *share)
{
	enum tone tone = block_is_hot(listing->annotation, block) ? TONE_BAD : TONE_PLAIN;
	SCOPED(free) char *number = text_format("%jx", (uintmax_t)address);
	SCOPED(free) char *line = margin(listing, share, show_count(block->count).text, number);
	SCOPED(free)
	char *text = disassemble(listing->annotation->disassembler, instruction->bytes, instruction->size, address);
	SCOPED(free)
	char *note = instruction->rep_steps > 0 ? text_format("%s rep-steps", show_count(instruction->rep_steps).text)
		     : instruction == &arrlast(block->instructions) ? ending_note(listing, block)
								    : NULL;
	SCOPED(free) char *misses = miss_note(listing->annotation, instruction, listing->style);
	note = note ? note : TAKE(misses);
	write_source(listing, instruction);
	text_append(&line, "%s", text);
	if (note) {
		size_t used = strlen(line) + 2 + text_width(note), width = listing->style.width;
		size_t padding = NOTE_COLUMN - LESSER(strlen(text), (size_t)NOTE_COLUMN);
		if (!width || used <= width) {
			text_append(&line, "  %*s%s", (int)(width ? LESSER(padding, width - used) : padding), "", note);
			free(TAKE(note));
		}
	}
	write_line(line, tone, listing->style, listing->stream);
	write_note_below(listing, note, tone);
	write_note_below(listing, misses, tone);
}

static void write_block(struct listing *listing, const struct code_block *block, struct block_slice slice)
{
	const struct annotation *annotation = listing->annotation;
	size_t index = (size_t)(block - listing->function->blocks);
	ptrdiff_t innermost = listing->flow.loop_of[index];
	const struct flow_loop *loop = innermost < 0 ? NULL : &listing->flow.loops[innermost];
	SCOPED(free) char *heading = loop && loop->header == index ? loop_words(annotation, loop) : NULL;
	SCOPED(free)
	char *share =
		text_format("%c%*s", block_is_hot(annotation, block) ? '*' : ' ', SHARE_WIDTH - 1,
			    show_value(block_slice_cost(annotation->request, block) / annotation->total, "share").text);
	listing->depth = loop ? loop->depth : 0;
	if (heading)
		write_aside(listing, heading, TONE_WARNING);
	for (const struct code_instruction *instruction = slice.first; instruction < slice.end; instruction++) {
		write_instruction(listing, block, instruction, slice.address, instruction == slice.first ? share : "");
		slice.address += instruction->size;
	}
}

static void measure_columns(struct listing *listing)
{
	double most = 0;
	size_t deepest = 0;
	FOR_EACH(block, listing->function->blocks)
		most = fmax(most, block->count);
	FOR_EACH(loop, listing->flow.loops)
		deepest = GREATER(deepest, loop->depth);
	SCOPED(free) char *last = text_format("%jx", (uintmax_t)code_block_end(&arrlast(listing->function->blocks)));
	listing->count_width = (int)GREATER(strlen(show_count(most).text), strlen("count"));
	listing->address_width = (int)GREATER(strlen(last), strlen("address"));
	listing->bar_width = (int)LESSER(deepest, (size_t)MOST_BARS);
}

static void write_heading(const struct listing *listing, const struct excerpt *excerpt)
{
	const struct code_function *function = excerpt->function;
	SCOPED(free) char *heading = text_copy(function->name);
	if (!function->file || !code_function_is_nameless(function))
		text_append(&heading, " (%s)", function->file ? path_base(function->file) : "made at run time");
	enum code_event event = listing->annotation->request.event;
	text_append(&heading, ": %s instruction%s, ", show_count(excerpt->instructions).text,
		    excerpt->instructions == 1 ? "" : "s");
	if (event)
		text_append(&heading, "%s %s, ", show_count(excerpt->cost).text, code_event_names[event]);
	text_append(&heading, "%s", show_value(excerpt->cost / listing->annotation->total, "share").text);
	SCOPED(free)
	char *titles = text_format("%*s %*s  %*s", SHARE_WIDTH, "share", listing->count_width, "count",
				   listing->address_width, "address");
	fputc('\n', listing->stream);
	write_paragraph(heading, 0, TONE_BOLD, listing->style, listing->stream);
	write_function_calls(listing->annotation, function, listing->style, listing->stream);
	write_line(titles, TONE_DIM, listing->style, listing->stream);
	// Code that dispatches through a table from many places has a loop that starts at no block.
	ptrdiff_t hub = listing->flow.loop_of[listing->flow.hub];
	SCOPED(free) char *loop = hub < 0 ? NULL : loop_words(listing->annotation, &listing->flow.loops[hub]);
	SCOPED(free) char *line = loop ? text_format("indirect %s", loop) : NULL;
	if (line)
		write_aside(listing, line, TONE_WARNING);
}

static void write_function(struct listing *listing, const struct excerpt *excerpt)
{
	uint64_t end = 0;
	listing->function = excerpt->function;
	listing->located = NULL;
	listing->depth = 0;
	flow_init(&listing->flow, excerpt->function);
	measure_columns(listing);
	write_heading(listing, excerpt);
	FOR_EACH(block, excerpt->function->blocks) {
		struct block_slice slice = block_slice_of(listing->annotation->request, block);
		if (slice.first == slice.end)
			continue;
		if (end && block->address != end) {
			SCOPED(free)
			char *gap = text_format("%*s%s", SHARE_WIDTH + listing->count_width + listing->address_width,
						"", block->address > end ? "..." : "(rewritten)");
			write_line(gap, TONE_DIM, listing->style, listing->stream);
		}
		write_block(listing, block, slice);
		end = code_block_end(block);
	}
	flow_release(&listing->flow);
}

static void write_hottest(const struct annotation *annotation, struct style style, FILE *stream)
{
	static const char *const titles[] = { "hottest blocks (*)", "share", "count", "address", "line" };
	struct grid grid = { .indent = 2, .essential = 4, .left = 1 << 4 };
	bool has_lines = false;
	FOR_EACH(place, annotation->hottest)
		has_lines |= block_slice_of(annotation->request, place->block).first->line > 0;
	grid_row(&grid, TONE_DIM);
	for (size_t i = 0; i < COUNT_OF(titles) - !has_lines; i++)
		grid_cell(&grid, titles[i]);
	FOR_EACH(place, annotation->hottest) {
		const struct code_instruction *first = block_slice_of(annotation->request, place->block).first;
		SCOPED(free) char *address = text_format("%jx", (uintmax_t)place->address);
		SCOPED(free)
		char *line = first->line ? text_format("%s:%u", path_base(place->function->sources[first->source]),
						       first->line)
					 : NULL;
		grid_row(&grid, TONE_PLAIN);
		SCOPED(free) char *name = abbreviated(place->function->name);
		grid_cell(&grid, name);
		grid_cell(&grid,
			  show_value(block_slice_cost(annotation->request, place->block) / annotation->total, "share")
				  .text);
		grid_cell(&grid, show_count(place->block->count).text);
		grid_cell(&grid, address);
		grid_cell(&grid, line ? line : "");
	}
	fputc('\n', stream);
	grid_write(&grid, style, stream);
}

static void write_footer(const struct listing *listing, size_t shown)
{
	const struct annotation *annotation = listing->annotation;
	SCOPED(array_free) char **newer = NULL;
	size_t left = arrlenu(annotation->excerpts) - shown;
	double rest = 0;
	for (size_t i = shown; i < arrlenu(annotation->excerpts); i++)
		rest += annotation->excerpts[i].cost;
	for (ptrdiff_t i = 0; i < shlen(listing->sources); i++)
		if (listing->sources[i].is_newer)
			arrput(newer, (char *)path_base(listing->sources[i].key));
	SCOPED(free) char *names = strings_join(newer, ", ");
	SCOPED(free) char *warning = text_format("warning: saved after the run, so lines may have moved: %s", names);
	SCOPED(free)
	char *more = text_format(
		"%s more function%s %s %s of the %s; -V shows all, and --function NAME one.",
		show_count((double)left).text, left == 1 ? "" : "s", annotation->request.event ? "had" : "ran",
		show_value(rest / annotation->total, "share").text, code_event_names[annotation->request.event]);
	fputs(left || newer ? "\n" : "", listing->stream);
	if (left)
		write_paragraph(more, 0, TONE_DIM, listing->style, listing->stream);
	if (newer)
		write_paragraph(warning, 0, TONE_WARNING, listing->style, listing->stream);
}

void write_listing(const struct annotation *annotation, struct style style, FILE *stream)
{
	struct listing listing = { .annotation = annotation, .style = style, .stream = stream };
	SCOPED(free) char *title = annotation_title(annotation);
	size_t shown = excerpts_shown(annotation, style);
	write_paragraph(title, 0, TONE_BOLD, style, stream);
	FOR_EACH(note, annotation->region->notes)
		write_paragraph(*note, 2, TONE_WARNING, style, stream);
	if (annotation->region->callers_are_missing)
		write_paragraph(MISSING_CALLERS_NOTE, 2, TONE_WARNING, style, stream);
	write_hottest(annotation, style, stream);
	write_missing_lines(annotation, style, stream);
	for (size_t i = 0; i < shown; i++)
		write_function(&listing, &annotation->excerpts[i]);
	write_footer(&listing, shown);
	sources_free(listing.sources);
}

#include "report/annotation/dot.h"

#include "arch/disassembler.h"
#include "base/text.h"
#include "report/common/numbers.h"

// dot cannot lay out a node of unrolled code that is taller than a page, nor read a very long label.
enum { MOST_LINES = 40, LONGEST_TEXT = 200 };

struct graph {
	const struct annotation *annotation;
	FILE *stream;
	size_t shown;
	bool *is_drawn; // By function of the region.
	double most;	// The highest count of a block.
};

// Inside quotes.
static void write_text(FILE *stream, const char *text)
{
	SCOPED(free) char *printable = text_printable(text);
	const char *end = printable;
	while (*end && end - printable < LONGEST_TEXT)
		end += text_character_size(end);
	for (const char *at = printable; at < end; at++) {
		if (*at == '&')
			fputs("&amp;", stream);
		else
			fprintf(stream, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
	}
	fputs(*end ? ".." : "", stream);
}

static PRINTF_LIKE(2, 3) void write_label_line(FILE *stream, const char *format, ...)
{
	SCOPED(free) char *text = TEXT_FROM_ARGUMENTS(format);
	write_text(stream, text);
	fputs("\\l", stream);
}

static struct short_text node_name(const struct graph *graph, const struct code_function *function, size_t block)
{
	struct short_text name;
	snprintf(name.text, sizeof name.text, "f%td_b%zu", function - graph->annotation->region->functions, block);
	return name;
}

static bool has_node(const struct graph *graph, const struct code_function *function, size_t block)
{
	return graph->is_drawn[function - graph->annotation->region->functions] &&
	       (block == arrlenu(function->blocks) ||
		block_slice_instructions(graph->annotation->request, &function->blocks[block]) > 0);
}

static void write_node(const struct graph *graph, const struct code_function *function, const struct flow *flow,
		       size_t index)
{
	const struct annotation *annotation = graph->annotation;
	const struct code_block *block = &function->blocks[index];
	const struct flow_loop *loop = flow->loop_of[index] < 0 ? NULL : &flow->loops[flow->loop_of[index]];
	const struct block_location *target = target_of(annotation, function, block);
	struct block_slice slice = block_slice_of(annotation->request, block);
	double cost = block_slice_cost(annotation->request, block);
	double heat = sqrt(cost / block_slice_cost(annotation->request, annotation->hottest->block));
	SCOPED(free) char *heading = loop && loop->header == index ? loop_words(annotation, loop) : NULL;
	SCOPED(free)
	char *callee =
		target && (target->function != function || block->end == BLOCK_CALLS) ? place_name(target) : NULL;
	FILE *stream = graph->stream;
	fprintf(stream, "    %s [fillcolor=\"0.03 %.2f 1\", penwidth=%d, label=\"",
		node_name(graph, function, index).text, 0.6 * heat, block_is_hot(annotation, block) ? 3 : 1);
	write_label_line(stream, "0x%jx: %s time%s, %s", (uintmax_t)slice.address, show_count(block->count).text,
			 block->count == 1 ? "" : "s", show_value(cost / annotation->total, "share").text);
	if (heading)
		write_label_line(stream, "%s", heading);
	if (slice.first->line)
		write_label_line(stream, "%s:%u", path_base(function->sources[slice.first->source]), slice.first->line);
	for (const struct code_instruction *at = slice.first; at < slice.end; slice.address += at++->size) {
		bool is_left_out = at - slice.first >= MOST_LINES && at + 1 < slice.end;
		SCOPED(free)
		char *text =
			is_left_out ? NULL : disassemble(annotation->disassembler, at->bytes, at->size, slice.address);
		if (text)
			write_label_line(stream, "  %s", text);
		else if (at - slice.first == MOST_LINES)
			write_label_line(stream, "  (%td more)", slice.end - at - 1);
	}
	if (callee && slice.end > &arrlast(block->instructions))
		write_label_line(stream, "  -> %s", callee);
	fputs("\"];\n", stream);
}

static void write_edge(const struct graph *graph, struct short_text from, struct short_text to, double count,
		       const char *more)
{
	fprintf(graph->stream, "  %s -> %s [label=\"  %s\", penwidth=%.1f%s];\n", from.text, to.text,
		show_count(count).text, 1 + 5 * sqrt(fmin(count / graph->most, 1)), more);
}

static void write_edges(const struct graph *graph, const struct code_function *function, const struct flow *flow)
{
	FOR_EACH(edge, flow->edges) {
		bool is_inferred = edge->from == flow->hub;
		if (has_node(graph, function, edge->from) && has_node(graph, function, edge->to))
			write_edge(graph, node_name(graph, function, edge->from), node_name(graph, function, edge->to),
				   edge->count,
				   edge->closes_loop ? ", color=firebrick"
				   : is_inferred     ? ", style=dotted"
				   : edge->is_jump   ? ", color=darkgreen"
						     : "");
	}
}

static void write_function(const struct graph *graph, const struct excerpt *excerpt)
{
	const struct code_function *function = excerpt->function;
	struct flow flow;
	bool has_hub = false;
	flow_init(&flow, function);
	fprintf(graph->stream, "  subgraph cluster_%td {\n    label=\"", excerpt - graph->annotation->excerpts);
	write_text(graph->stream, function->name);
	fprintf(graph->stream, ": %s\";\n", show_value(excerpt->cost / graph->annotation->total, "share").text);
	for (size_t i = 0; i < flow.hub; i++)
		if (has_node(graph, function, i))
			write_node(graph, function, &flow, i);
	FOR_EACH(edge, flow.edges)
		has_hub |= (edge->to == flow.hub || edge->from == flow.hub) &&
			   has_node(graph, function, LESSER(edge->from, edge->to));
	if (has_hub)
		fprintf(graph->stream, "    %s [shape=ellipse, style=dotted, label=\"indirect jump\"];\n",
			node_name(graph, function, flow.hub).text);
	fputs("  }\n", graph->stream);
	write_edges(graph, function, &flow);
	flow_release(&flow);
}

// After all the boxes: a node belongs where it is first named.
static void write_calls(const struct graph *graph, const struct code_function *function)
{
	FOR_EACH(block, function->blocks) {
		const struct block_location *target = target_of(graph->annotation, function, block);
		double count = block->end == BLOCK_BRANCHES ? block->taken : block->count;
		if (!target || (target->function == function && block->end != BLOCK_CALLS) || count == 0)
			continue;
		size_t from = (size_t)(block - function->blocks),
		       to = (size_t)(target->block - target->function->blocks);
		if (has_node(graph, function, from) && has_node(graph, target->function, to))
			write_edge(graph, node_name(graph, function, from), node_name(graph, target->function, to),
				   count, ", style=dashed, color=steelblue");
	}
}

void write_dot(const struct annotation *annotation, struct style style, FILE *stream)
{
	SCOPED(free) bool *is_drawn = allocate(arrlenu(annotation->region->functions), sizeof(bool));
	SCOPED(free) char *title = annotation_title(annotation);
	struct graph graph = { annotation, stream, excerpts_shown(annotation, style), is_drawn, 0 };
	for (size_t i = 0; i < graph.shown; i++) {
		is_drawn[annotation->excerpts[i].function - annotation->region->functions] = true;
		FOR_EACH(block, annotation->excerpts[i].function->blocks)
			graph.most = fmax(graph.most, block->count);
	}
	fputs("digraph perforate {\n  label=\"", stream);
	write_text(stream, title);
	if (graph.shown < arrlenu(annotation->excerpts))
		fprintf(stream, "\\nthe costliest %zu of %zu functions; -V draws all", graph.shown,
			arrlenu(annotation->excerpts));
	fputs("\";\n  labelloc=t;\n  newrank=true;\n  fontname=monospace;\n"
	      "  node [shape=box, style=filled, fontname=monospace, fontsize=10];\n"
	      "  edge [fontname=monospace, fontsize=10];\n",
	      stream);
	for (size_t i = 0; i < graph.shown; i++)
		write_function(&graph, &annotation->excerpts[i]);
	for (size_t i = 0; i < graph.shown; i++)
		write_calls(&graph, annotation->excerpts[i].function);
	fputs("}\n", stream);
}

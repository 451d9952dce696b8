#include "report/table/nesting.h"

#include "base/text.h"
#include "report/common/grid.h"
#include "report/common/numbers.h"
#include "report/common/order.h"
#include "report/common/remarks.h"

enum { MOST_ROWS = 60, DEEPEST_SHOWN = 200 };

struct drawing {
	const struct report *report;
	struct region_lookup *regions;
	size_t leading;
	size_t **children; // By node, and the roots last: arrays, the costliest first.
	double whole, least;
	size_t hidden;
	struct grid grid;
};

static double cost_of(const struct drawing *drawing, size_t node)
{
	double total = drawing->report->profile->tree[node].totals[drawing->leading];
	return isnan(total) ? 0 : total;
}

static int compare_nodes(const void *left, const void *right, void *drawing)
{
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	return cost_of(drawing, a) != cost_of(drawing, b) ? ORDER(cost_of(drawing, b), cost_of(drawing, a))
							  : ORDER(a, b);
}

static void add_row(struct drawing *drawing, const struct tree_node *node, const char *branch)
{
	const struct profile *profile = drawing->report->profile;
	const struct region_result *region = region_lookup_find(drawing->regions, node->region);
	size_t leading = drawing->leading;
	unsigned marks = region ? region->figures[leading].marks : 0;
	SCOPED(free) char *title = text_format("%s%s", branch, node->region);
	grid_row(&drawing->grid, TONE_PLAIN);
	grid_cell(&drawing->grid, title);
	grid_cell(&drawing->grid, show_count(node->calls).text);
	grid_cell(&drawing->grid, show_marked(node->totals[leading], profile->events[leading].unit, marks).text);
	grid_cell(&drawing->grid, show_marked(node->selves[leading], profile->events[leading].unit, marks).text);
	grid_cell(&drawing->grid, show_value(node->totals[leading] / drawing->whole, "share").text);
	for (size_t i = 0; i < arrlenu(profile->events); i++)
		if (i != leading && event_is_shown(profile, i))
			grid_cell(&drawing->grid, show_marked(node->totals[i], profile->events[i].unit,
							      region ? region->figures[i].marks : 0)
							  .text);
}

static void add_children(struct drawing *drawing, size_t parent, const char *stem, size_t depth)
{
	static const char *const lines[2][4] = { { "|- ", "`- ", "|  ", "   " },
						 { "\u251c\u2500 ", "\u2514\u2500 ", "\u2502  ", "   " } };
	const char *const *line = lines[drawing->report->style.unicode];
	const size_t *children = drawing->children[parent];
	size_t shown = 0;
	while (depth < DEEPEST_SHOWN && shown < arrlenu(children) &&
	       cost_of(drawing, children[shown]) >= drawing->least)
		shown++;
	for (size_t i = 0; i < shown; i++) {
		SCOPED(free) char *branch = text_format("%s%s", stem, depth ? line[i + 1 == shown] : "");
		SCOPED(free) char *longer = text_format("%s%s", stem, depth ? line[2 + (i + 1 == shown)] : "");
		add_row(drawing, &drawing->report->profile->tree[children[i]], branch);
		drawing->hidden--;
		add_children(drawing, children[i], longer, depth + 1);
	}
}

static void add_titles(struct drawing *drawing)
{
	static const char *const titles[] = { "calls", "total", "self", "share" };
	const struct profile *profile = drawing->report->profile;
	SCOPED(free) char *first = text_format("region, by %s", profile->events[drawing->leading].key);
	grid_row(&drawing->grid, TONE_DIM);
	grid_cell(&drawing->grid, first);
	for (size_t i = 0; i < COUNT_OF(titles); i++)
		grid_cell(&drawing->grid, titles[i]);
	for (size_t i = 0; i < arrlenu(profile->events); i++)
		if (i != drawing->leading && event_is_shown(profile, i))
			grid_cell(&drawing->grid, profile->events[i].key);
}

void write_nesting(const struct report *report, FILE *stream)
{
	const struct tree_node *tree = report->profile->tree;
	size_t count = arrlenu(tree);
	SCOPED(array_free) size_t *ranked = NULL;
	SCOPED(region_lookup_free) struct region_lookup *regions = region_lookup_create(report->profile);
	SCOPED(free) size_t **children = allocate(count + 1, sizeof *children);
	struct drawing drawing = { report,   regions,	      leading_event(report->profile),
				   children, .hidden = count, .grid.essential = 5 };
	for (size_t i = 0; i < count; i++)
		arrput(ranked, i);
	if (ranked)
		qsort_r(ranked, count, sizeof *ranked, compare_nodes, &drawing);
	FOR_EACH(index, ranked) {
		arrput(children[isnan(tree[*index].parent) ? count : (size_t)tree[*index].parent], *index);
		drawing.whole += isnan(tree[*index].parent) ? cost_of(&drawing, *index) : 0;
	}
	drawing.least = count > MOST_ROWS && !report->style.verbose ? cost_of(&drawing, ranked[MOST_ROWS - 1]) : 0;
	add_titles(&drawing);
	add_children(&drawing, count, "", 0);
	fputc('\n', stream);
	grid_write(&drawing.grid, report->style, stream);
	SCOPED(free)
	char *rest =
		text_format("%s smaller ones are left out; -V shows them.", show_count((double)drawing.hidden).text);
	if (drawing.hidden)
		write_paragraph(rest, 0, TONE_DIM, report->style, stream);
	for (size_t i = 0; i <= count; i++)
		arrfree(children[i]);
}

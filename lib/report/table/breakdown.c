#include "report/table/breakdown.h"

#include "base/text.h"
#include "report/common/grid.h"
#include "report/common/numbers.h"

enum { BAR_WIDTH = 25 };

void write_breakdown(const struct breakdown *breakdown, struct style style, FILE *stream)
{
	struct grid grid = { .indent = 2, .left = 1 << 2 | 1 << 3 };
	SCOPED(free) char *absence = breakdown_absence(breakdown);
	if (absence) {
		SCOPED(free) char *line = text_format("top-down: %s", absence);
		write_paragraph(line, 2, TONE_WARNING, style, stream);
		return;
	}
	fputs(breakdown->is_simulated ? "\n" : "", stream);
	write_paragraph(breakdown->is_simulated		 ? "simulated top-down, in shares of sim-cycles"
			: breakdown->marks & MARK_SCALED ? "top-down, in shares of all slots (scaled: the events took "
							   "turns; --passes counts them exactly)"
							 : "top-down, in shares of all slots",
			2, TONE_DIM, style, stream);
	for (enum topdown_node node = 0; node < NODE_COUNT; node++) {
		double share = breakdown->shares[node];
		if (isnan(share))
			continue;
		SCOPED(free)
		char *title = text_format("%*s%s", 2 * topdown_nodes[node].level, "", topdown_nodes[node].title);
		SCOPED(free) char *bar = text_copy("");
		for (int i = 0; i < BAR_WIDTH && i + 0.5 <= share * BAR_WIDTH; i++)
			text_append(&bar, "%s", style.unicode ? "\u2588" : "#");
		grid_row(&grid, node == breakdown->bottleneck ? TONE_BOLD : TONE_PLAIN);
		grid_cell(&grid, title);
		grid_cell(&grid, show_marked(share, "share", breakdown->marks ? MARK_APPROXIMATE : 0).text);
		grid_cell(&grid, bar);
		grid_cell(&grid, node == breakdown->bottleneck ? "<- bottleneck" : "");
	}
	grid_write(&grid, style, stream);
	write_paragraph(breakdown->advice, 2, TONE_PLAIN, style, stream);
	if (breakdown->too_short)
		write_paragraph("warning: these calls are too short to trust the breakdown; measure a caller or the "
				"loop around them",
				2, TONE_WARNING, style, stream);
}

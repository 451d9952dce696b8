#include "report/table/calls.h"

#include "report/common/groups.h"
#include "report/common/numbers.h"
#include "report/common/stories.h"

static void write_groups(const struct report *report, const struct region_result *region, FILE *stream)
{
	struct group_table table = group_table(report, region, report->style.verbose, report->style.width);
	SCOPED(strings_free) char **remarks = table.remarks;
	fputc('\n', stream);
	grid_write(&table.grid, report->style, stream);
	FOR_EACH(remark, remarks)
		write_paragraph(*remark, 2, TONE_DIM, report->style, stream);
}

void write_slowest(const struct report *report, const struct region_result *region, FILE *stream)
{
	size_t count = arrlenu(region->slowest), digits = strlen(show_plain((double)count).text);
	SCOPED(free) char *title = stories_title(count, report->comparison);
	fputc('\n', stream);
	write_paragraph(title, 2, TONE_DIM, report->style, stream);
	for (size_t i = 0; i < count; i++) {
		SCOPED(free) char *heading = story_heading(report->profile, &region->slowest[i]);
		SCOPED(free) char *numbered = text_format("%*zu. %s", (int)digits, i + 1, heading);
		SCOPED(strings_free)
		char **lines = story_lines(report->profile, &region->slowest[i], report->style.verbose);
		write_paragraph(numbered, 2, TONE_BOLD, report->style, stream);
		FOR_EACH(line, lines)
			write_paragraph(*line, digits + 4, TONE_PLAIN, report->style, stream);
	}
}

void write_calls(const struct report *report, const struct region_result *region, FILE *stream)
{
	if (region->groups)
		write_groups(report, region, stream);
	if (region->slowest)
		write_slowest(report, region, stream);
}

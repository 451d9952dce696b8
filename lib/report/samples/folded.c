#include "report/samples/folded.h"

#include "base/text.h"

void write_frame(const char *name, bool is_first, FILE *stream)
{
	SCOPED(free) char *text = text_printable(name);
	text_replace(&text, ";", ":"); // The format cannot escape its separator.
	fprintf(stream, "%s%s", is_first ? "" : ";", text);
}

static void write_folded_tree(const struct tree_node *tree, FILE *stream)
{
	SCOPED(array_free) const char **path = NULL;
	FOR_EACH(node, tree) {
		if (!(*node->selves > 0))
			continue;
		for (const struct tree_node *at = node; at; at = isnan(at->parent) ? NULL : &tree[(size_t)at->parent])
			arrput(path, at->region);
		for (bool is_first = true; arrlen(path); is_first = false)
			write_frame(arrpop(path), is_first, stream);
		fprintf(stream, " %.0f\n", *node->selves);
	}
}

void write_folded(const struct report *report, FILE *stream)
{
	const struct profile *profile = report->profile;
	if (profile->samples) {
		FOR_EACH(stack, profile->samples->stacks) {
			FOR_EACH(frame, stack->frames)
				write_frame(profile->samples->functions[*frame].name, frame == stack->frames, stream);
			fprintf(stream, " %.0f\n", stack->count);
		}
		return;
	}
	write_folded_tree(profile->tree, stream);
	FOR_EACH(region, profile->regions) {
		if (profile->tree || !(region->figures->self > 0))
			continue;
		write_frame(region->name, true, stream);
		fprintf(stream, " %.0f\n", region->figures->self);
	}
}

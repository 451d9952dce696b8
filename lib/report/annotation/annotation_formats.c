#include "report/annotation/annotation_formats.h"

#include "base/text.h"
#include "report/annotation/callgrind.h"
#include "report/annotation/dot.h"
#include "report/annotation/listing.h"
#include "report/annotation/stacks.h"

const struct annotation_format annotation_formats[] = {
	{ "table", write_listing, NULL },	  { "dot", write_dot, NULL }, { "callgrind", write_callgrind, NULL },
	{ "folded", write_stacks, check_stacks }, { NULL, NULL, NULL },
};

struct error *annotation_format_named(const char *name, const struct annotation_format **out)
{
	for (*out = annotation_formats; (*out)->name; ++*out)
		if (!strcasecmp((*out)->name, name))
			return NULL;
	return error_hint(error_new("annotate has no format '%s'", name),
			  "its formats are table, dot, callgrind and folded");
}

const struct annotation_format *annotation_format_of_path(const char *path)
{
	if (text_ends(path, ".txt"))
		return annotation_formats;
	if (text_ends(path, ".dot") || text_ends(path, ".gv"))
		return annotation_formats + 1;
	if (text_ends(path, ".folded"))
		return annotation_formats + 3;
	return text_ends(path, ".callgrind") || text_starts(path_base(path), "callgrind.out") ? annotation_formats + 2
											      : NULL;
}

#include "report/formats.h"

#include "base/text.h"
#include "report/export/csv.h"
#include "report/export/json.h"
#include "report/export/junit.h"
#include "report/export/markdown.h"
#include "report/export/trackers.h"
#include "report/html/html.h"
#include "report/samples/folded.h"
#include "report/table/table.h"

const struct format formats[] = {
	{ "table", " txt ", write_table },
	{ "json", " json ", write_json },
	{ "csv", " csv ", write_csv },
	{ "markdown", " md markdown ", write_markdown },
	{ "html", " html htm ", write_html },
	{ "folded", " folded ", write_folded },
	{ "junit", " xml ", write_junit },
	{ "benchstat", " bench ", write_benchstat },
	{ "bencher", " bmf ", write_bencher },
	{ "github-action-benchmark", "", write_github },
	{ NULL, NULL, NULL },
};

static const struct format *with_extension(const char *extension)
{
	SCOPED(free) char *word = text_format(" %s ", extension);
	for (const struct format *format = formats; format->name; format++)
		if (strcasestr(format->extensions, word))
			return format;
	return NULL;
}

struct error *format_named(const char *name, const struct format **out)
{
	SCOPED(free) char *names = NULL;
	for (*out = formats; (*out)->name; ++*out) {
		if (!strcasecmp((*out)->name, name) || (!strcasecmp(name, "github") && (*out)->write == write_github))
			return NULL;
		text_append(&names, "%s%s", names ? ", " : "", (*out)->name);
	}
	*out = with_extension(name);
	return *out ? NULL : error_hint(error_new("there is no format '%s'", name), "the formats are %s", names);
}

const struct format *format_of_path(const char *path)
{
	const char *dot = strrchr(path_base(path), '.');
	return dot ? with_extension(dot + 1) : NULL;
}

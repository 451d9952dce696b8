// perforate compare.
#include "commands.h"
#include "outputs.h"
#include "series.h"

#include "base/text.h"
#include "profile/read.h"

static const char usage[] =
	"write: perforate compare OLD.json NEW.json, or: perforate compare -r FUNC -- ./old ARGS ::: ./new ARGS";

static struct error *compare_saved(const struct options *options, int *status)
{
	SCOPED(profile_destroy) struct profile *before = NULL;
	SCOPED(profile_destroy) struct profile *after = NULL;
	SCOPED(outputs_close) struct outputs *outputs = NULL;
	if (options->operand_count != 2)
		return error_hint(error_new("compare needs two profiles, or two programs with ::: between them"),
				  usage);
	if (options->measuring_option)
		return error_hint(error_new("--%s is for running programs, and there is no ::: between two",
					    options->measuring_option),
				  usage);
	TRY(outputs_open(options, stdout, &outputs));
	TRY(profile_load(options->operands[0], &before));
	TRY(profile_load(options->operands[1], &after));
	return outputs_write(outputs, before, after, status);
}

static struct error *compare_live(struct series *series, const struct options *options, char *const *second,
				  int *status)
{
	SCOPED(outputs_close) struct outputs *outputs = NULL;
	TRY(series_init(series, options));
	TRY(series_add_side(series, options->operands));
	TRY(series_add_side(series, second));
	TRY(outputs_open(options, stderr, &outputs));
	TRY(series_run(series, status));
	const struct profile *before = series_result(series, 0);
	struct profile *after = series_result(series, 1);
	return before && after ? outputs_write(outputs, before, after, status) : NULL;
}

struct error *command_compare(struct options *options, int *status)
{
	char **separator = options->operands;
	while (*separator && !text_equal(*separator, ":::"))
		separator++;
	if (!*separator)
		return compare_saved(options, status);
	if (separator == options->operands || !separator[1])
		return error_hint(error_new("a program is missing on one side of :::"), usage);
	*separator = NULL;
	options->measure.may_lack_regions = true;
	struct series series;
	struct error *err = compare_live(&series, options, separator + 1, status);
	series_release(&series);
	return err;
}

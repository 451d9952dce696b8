// perforate annotate.
#include "commands.h"
#include "outputs.h"
#include "terminal.h"

#include "base/file.h"
#include "base/text.h"
#include "profile/read.h"
#include "report/annotation/annotation_formats.h"

static struct error *save(struct annotation *annotation, const struct annotation_format *format, const char *path,
			  bool verbose)
{
	SCOPED(output_close) struct output *output = NULL;
	if (format->check)
		TRY(format->check(annotation));
	TRY(output_open(path, &output));
	FILE *stream = output_stream(output);
	// As with tables, a saved listing leaves nothing out. A graph of everything is seldom one that dot can draw.
	struct style saved = { .verbose = verbose || format == annotation_formats };
	format->write(annotation, text_equal(path, "-") ? terminal_style(stdout, verbose) : saved, stream);
	return output_commit(output);
}

static struct error *write_all(const struct options *options, struct annotation *annotation)
{
	const struct annotation_format *chosen =
		options->annotation_format ? options->annotation_format : annotation_formats;
	bool took_stdout = false;
	FOR_EACH(pattern, options->outputs) {
		SCOPED(free) char *path = expand_path(*pattern);
		const struct annotation_format *format = annotation_format_of_path(path);
		// With several files, --format is only for those whose name tells none.
		if (!format || (options->annotation_format && arrlen(options->outputs) == 1))
			format = chosen;
		TRY(save(annotation, format, path, options->verbose));
		took_stdout |= text_equal(path, "-");
	}
	const struct annotation_format *shown = options->outputs ? annotation_formats : chosen;
	if (shown->check)
		TRY(shown->check(annotation));
	if (!took_stdout && !(options->quiet && options->outputs))
		shown->write(annotation, terminal_style(stdout, options->verbose), stdout);
	return NULL;
}

static struct error *read_sort_key(const char *key, enum code_event *out)
{
	SCOPED(free) char *names = NULL;
	*out = code_event_named(key);
	if (*out < CODE_EVENT_COUNT)
		return NULL;
	for (enum code_event work = 0; work < CODE_EVENT_COUNT; work++)
		text_append(&names, "%s%s", work ? ", " : "", code_event_names[work]);
	return error_hint(error_new("annotate cannot sort by '%s'", key), "give one of %s", names);
}

struct error *command_annotate(struct options *options, int *status)
{
	SCOPED(profile_destroy) struct profile *profile = NULL;
	SCOPED(annotation_destroy) struct annotation *annotation = NULL;
	struct annotation_request request = options->annotation;
	if (options->operand_count < 1 || options->operand_count > 2)
		return error_hint(error_new("annotate needs a profile, and at most one region"),
				  "save one with --count -o run.json, and then: perforate annotate run.json REGION");
	if (request.stop && request.stop <= request.start)
		return error_hint(error_new("--stop is not after --start"),
				  "the range includes its start and excludes its stop");
	if (options->sort_key)
		TRY(read_sort_key(options->sort_key, &request.event));
	request.region = options->operands[1];
	TRY(profile_load(options->operands[0], &profile));
	TRY(annotation_create(profile, request, &annotation));
	TRY(write_all(options, annotation));
	fflush(stdout); // Warnings come last, where a long listing does not scroll them away.
	FOR_EACH(warning, annotation->warnings)
		say_notice("%s", *warning);
	*status = 0;
	return NULL;
}

// perforate report.
#include "commands.h"
#include "outputs.h"
#include "profile/caches.h"
#include "profile/merge.h"
#include "profile/read.h"

static struct error *load_merged(char *const *paths, size_t count, struct profile **merged)
{
	for (size_t i = 0; i < count; i++) {
		SCOPED(profile_destroy) struct profile *profile = NULL;
		TRY(profile_load(paths[i], &profile));
		if (count > 1)
			profile_name_rank(profile, paths[i]);
		if (!*merged) {
			*merged = TAKE(profile);
			continue;
		}
		struct error *err = caches_check_alike(&(*merged)->caches, &profile->caches);
		if (err)
			return error_context(err, "cannot merge %s with the profiles before it", paths[i]);
		profile_merge(*merged, profile);
	}
	return NULL;
}

struct error *command_report(struct options *options, int *status)
{
	SCOPED(profile_destroy) struct profile *profile = NULL;
	SCOPED(outputs_close) struct outputs *outputs = NULL;
	if (!options->operand_count)
		return error_hint(error_new("no profile was given"),
				  "save one with -o run.json, and then: perforate report run.json");
	TRY(refuse_relative_limits(options));
	TRY(outputs_open(options, stdout, &outputs));
	TRY(load_merged(options->operands, options->operand_count, &profile));
	return outputs_write(outputs, NULL, profile, status);
}

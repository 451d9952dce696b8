#include "report/annotation/stacks.h"

#include "report/common/by_function.h"
#include "report/samples/folded.h"

struct error *check_stacks(struct annotation *annotation)
{
	const struct region_result *region = annotation->region;
	if (!region->contexts)
		return error_hint(error_new("the profile has no call stacks for region '%s'", region->name),
				  "measure again with --count");
	if (annotation->request.start || annotation->request.stop || annotation->request.event)
		return error_hint(
			error_new("folded stacks hold the instructions of whole functions"),
			"leave out --start, --stop and --sort-key; --function keeps the stacks through a function");
	if (region->contexts_are_cut)
		strings_add_once(&annotation->warnings, CUT_CONTEXTS_NOTE);
	if (region->callers_are_missing)
		strings_add_once(&annotation->warnings, "some stacks lack their outer callers, which were not seen");
	return NULL;
}

void write_stacks(const struct annotation *annotation, struct style style, FILE *stream)
{
	(void)style;
	const struct code_function *functions = annotation->region->functions;
	const struct code_context *contexts = annotation->region->contexts;
	SCOPED(free) bool *is_wanted = allocate(arrlenu(functions), sizeof *is_wanted);
	SCOPED(array_free) uint32_t *path = NULL;
	FOR_EACH(excerpt, annotation->excerpts)
		is_wanted[excerpt->function - functions] = true;
	for (uint32_t leaf = 0; leaf < arrlenu(contexts); leaf++) {
		bool is_written = false;
		CLEAR(path);
		for (uint32_t at = leaf; at != NO_CONTEXT && contexts[leaf].instructions > 0;
		     at = contexts[at].parent) {
			arrput(path, contexts[at].function);
			is_written |= is_wanted[contexts[at].function];
		}
		if (!is_written)
			continue;
		for (bool is_first = true; arrlen(path); is_first = false)
			write_frame(functions[arrpop(path)].name, is_first, stream);
		fprintf(stream, " %.0f\n", contexts[leaf].instructions);
	}
}

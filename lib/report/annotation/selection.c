#include "report/annotation/selection.h"

#include "base/text.h"
#include "binary/binary.h"
#include "binary/name.h"
#include "report/common/remarks.h"

enum { MOST_REGIONS_NAMED = 6 };

struct block_slice block_slice_of(struct annotation_request request, const struct code_block *block)
{
	const struct code_instruction *end = block->instructions + arrlen(block->instructions);
	struct block_slice slice = { block->address, block->instructions, NULL };
	for (; slice.first < end && slice.address < request.start; slice.first++)
		slice.address += slice.first->size;
	slice.end = request.stop ? slice.first : end;
	for (uint64_t at = slice.address; slice.end < end && at < request.stop; slice.end++)
		at += slice.end->size;
	return slice;
}

double block_slice_cost(struct annotation_request request, const struct code_block *block)
{
	struct block_slice slice = block_slice_of(request, block);
	double cost = 0;
	for (const struct code_instruction *at = slice.first; at < slice.end; at++)
		cost += code_instruction_count(block, at, request.event);
	return cost;
}

static bool is_in_file(const struct code_function *function, const char *file)
{
	const char *base = function->file ? path_base(function->file) : NULL;
	return base && (path_is_called(function->file, file) ||
			(text_starts(base, file) && (!base[strlen(file)] || base[strlen(file)] == '.')));
}

struct wanted {
	const char *text, *file; // Each may be NULL.
	struct name_query query;
};

static bool is_wanted(const struct wanted *wanted, const struct code_function *function)
{
	if (!wanted->text || text_equal(wanted->text, function->name))
		return true;
	// A name in a profile may have parameters, which the user need not type.
	const char *parameters = strchr(wanted->query.canonical, '(') ? NULL : strchr(function->name + 1, '(');
	SCOPED(free)
	char *bare = parameters ? text_copy_part(function->name, (size_t)(parameters - function->name)) : NULL;
	struct name whole = { .raw = function->name }, part = { .raw = bare };
	bool matches = name_match(&whole, &wanted->query) || (bare && name_match(&part, &wanted->query));
	name_release(&whole);
	name_release(&part);
	return matches && (!wanted->file || is_in_file(function, wanted->file));
}

static int compare_excerpts(const void *left, const void *right)
{
	const struct excerpt *a = left, *b = right;
	if (a->cost != b->cost)
		return ORDER(b->cost, a->cost);
	return a->instructions != b->instructions ? ORDER(b->instructions, a->instructions)
						  : ORDER(a->function, b->function);
}

// Every file has its own addresses. As for -r, they mean the program's, if it has them.
static void prefer_program(const struct profile *profile, struct excerpt **excerpts)
{
	struct excerpt *own = NULL;
	FOR_EACH(excerpt, *excerpts)
		if (profile->files && excerpt->function->file &&
		    text_equal(excerpt->function->file, profile->files->path))
			arrput(own, *excerpt);
	if (!own)
		return;
	arrfree(*excerpts);
	*excerpts = own;
}

static struct excerpt *excerpts_of(const struct selection *selection, const struct region_result *region)
{
	struct annotation_request request = selection->request;
	const char *text = request.function ? request.function : "", *at = strrchr(text, '@');
	SCOPED(free) char *name = text_copy_part(text, at ? (size_t)(at - text) : strlen(text));
	struct wanted wanted = { .text = request.function, .file = at ? at + 1 : NULL };
	struct excerpt *excerpts = NULL;
	name_query_init(&wanted.query, name);
	FOR_EACH(function, region->functions) {
		struct excerpt excerpt = { function, 0, 0 };
		if (!is_wanted(&wanted, function))
			continue;
		FOR_EACH(block, function->blocks) {
			excerpt.instructions += block_slice_instructions(request, block);
			excerpt.cost += block_slice_cost(request, block);
		}
		if (excerpt.instructions > 0)
			arrput(excerpts, excerpt);
	}
	name_query_release(&wanted.query);
	if ((request.start || request.stop) && !request.function)
		prefer_program(selection->profile, &excerpts);
	SORT(excerpts, compare_excerpts);
	return excerpts;
}

static char *counted_regions(const struct profile *profile, size_t *count)
{
	char *names = NULL;
	*count = 0;
	FOR_EACH(region, profile->regions)
		if (region->functions && ++*count <= MOST_REGIONS_NAMED)
			text_append(&names, "%s'%s'", names ? ", " : "", region->name);
	if (*count > MOST_REGIONS_NAMED)
		text_append(&names, " and %zu more", *count - MOST_REGIONS_NAMED);
	return names;
}

static struct error *no_such_region(const struct profile *profile, const char *name, const char *names)
{
	struct error *err = error_new("the profile has no region '%s'", name);
	struct suggestions suggestions = { .typed = name };
	bool is_function = false;
	FOR_EACH(region, profile->regions) {
		suggestions_offer(&suggestions, region->name);
		FOR_EACH(function, region->functions)
			is_function |= text_equal(function->name, name);
	}
	SCOPED(free) char *nearest = suggestions_finish(&suggestions);
	if (is_function)
		return error_hint(err, "it has a function of that name: use --function '%s'", name);
	return nearest ? error_hint(err, "%s", nearest) : error_hint(err, "it has %s", names);
}

static struct error *nothing_ran(const struct selection *selection)
{
	struct annotation_request request = selection->request;
	struct suggestions suggestions = { .typed = request.function };
	SCOPED(free)
	char *where = request.region ? text_format("region '%s'", request.region) : text_copy("any region");
	if (request.start || request.stop)
		return error_hint(
			error_new("no instruction%s%s between those addresses ran in %s",
				  request.function ? " of " : "", request.function ? request.function : "", where),
			"give addresses as objdump prints them; without --start and --stop, annotate shows what ran");
	if (!request.function)
		return error_hint(error_new("the profile has functions, but not their blocks"),
				  "measure again with --count");
	FOR_EACH(region, selection->profile->regions)
		for (size_t i = 0; (!request.region || region == selection->region) && i < arrlenu(region->functions);
		     i++)
			suggestions_offer(&suggestions, region->functions[i].name);
	SCOPED(free) char *nearest = suggestions_finish(&suggestions);
	return error_hint(error_new("no function '%s' ran in %s", request.function, where), "%s",
			  nearest ? nearest : "it may be inlined; `perforate report -V` lists those that ran");
}

static void select_busiest(struct selection *selection, size_t counted)
{
	double most = 0;
	FOR_EACH(region, selection->profile->regions) {
		SCOPED(array_free) struct excerpt *excerpts = excerpts_of(selection, region);
		double sum = 0;
		FOR_EACH(excerpt, excerpts)
			sum += excerpt->instructions;
		if (sum <= most)
			continue;
		most = sum;
		selection->region = region;
	}
	if (selection->region && counted > 1)
		arrput(selection->warnings,
		       text_format("showing region '%s', which ran the most of this code", selection->region->name));
}

struct error *selection_make(struct selection *selection)
{
	const struct profile *profile = selection->profile;
	struct annotation_request request = selection->request;
	size_t counted;
	SCOPED(free) char *names = counted_regions(profile, &counted);
	if (!counted && !profile_is_translated(profile))
		return error_hint(error_new("the profile has no counts by block, as it was made without --count"),
				  "measure again: perforate --count -r FUNC -o run.json ./prog");
	FOR_EACH(region, profile->regions)
		if (request.region ? text_equal(region->name, request.region) : arrlen(profile->regions) == 1)
			selection->region = region;
	const struct region_result *region = selection->region;
	if (region && !region->functions)
		return error_hint(error_new("region '%s' has no counted code: %s", region->name,
					    region->status ? status_words(region->status) : "none was saved"),
				  "measure again with --count, on an input that reaches it");
	if (!counted)
		return error_hint(error_new("no region of the profile ran any code"),
				  "`perforate report` says why; measure again on an input that reaches one");
	if (request.region && !region)
		return no_such_region(profile, request.region, names);
	if (!region && counted > 1 && !request.function && !request.start && !request.stop)
		return error_hint(error_new("the profile has %zu regions", counted), "name one after the profile: %s",
				  names);
	if (!region)
		select_busiest(selection, counted);
	selection->excerpts = selection->region ? excerpts_of(selection, selection->region) : NULL;
	if (!selection->excerpts)
		return nothing_ran(selection);
	if (selection->excerpts->cost > 0)
		return NULL;
	if (request.event >= CODE_FIRST_SIMULATED && !profile->caches.line)
		return error_hint(error_new("the profile has no %s, as it was made without --simulate",
					    code_event_names[request.event]),
				  "measure again: perforate --simulate -r FUNC -o run.json ./prog");
	return error_hint(error_new("this code has no %s to rank it by", code_event_names[request.event]),
			  "leave out --sort-key");
}

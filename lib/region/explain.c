#include "region/explain.h"

#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/inlines.h"
#include "binary/lines.h"
#include "binary/symbols.h"

static bool is_in_question(const struct spec *spec, const struct site_plan *plan)
{
	return !spec->qualifier || spec_qualifier_is_version(spec) || binary_is_called(plan->binary, spec->qualifier);
}

// The file that the user most likely had in mind.
static struct binary *main_suspect(const struct region_set *set, const struct spec *spec)
{
	struct site_plan **plans = region_set_plans(set);
	FOR_EACH(plan, plans)
		if (is_in_question(spec, *plan))
			return (*plan)->binary;
	return NULL;
}

static void offer_name(struct suggestions *suggestions, char **close_call, struct name *name, const char *wanted)
{
	const char *plain = name_plain(name);
	size_t length = strcspn(wanted, "(");
	if (wanted[length] && length && strlen(plain) == length && !strncmp(plain, wanted, length) && !*close_call)
		*close_call = text_copy(name_signature(name));
	// The name without its namespace, package or class, or with only some of them.
	const char *own = strrchr(wanted, ':') ? strrchr(wanted, ':') + 1 : wanted;
	bool qualified = *own && text_ends(plain, own) && strlen(plain) > strlen(own);
	bool same_start = own == wanted || !strncmp(plain, wanted, strcspn(wanted, ":") + 1);
	if (qualified && same_start && strchr(":./", plain[strlen(plain) - strlen(own) - 1]) && !*close_call)
		*close_call = text_copy(plain);
	suggestions_offer(suggestions, plain);
}

static char *suggest_function(const struct region_set *set, const struct spec *spec)
{
	struct suggestions suggestions = { .typed = spec->query.text };
	SCOPED(free) char *close_call = NULL;
	struct site_plan **plans = region_set_plans(set);
	FOR_EACH(plan, plans) {
		if (!is_in_question(spec, *plan))
			continue;
		struct symbol *symbols = binary_symbols((*plan)->binary);
		FOR_EACH(symbol, symbols) {
			if (symbol->version && name_match(&symbol->name, &spec->query) == MATCH_EXACT && !close_call)
				close_call = text_format("%s@%s", symbol->name.raw, symbol->version);
			if (symbol->is_global || (*plan)->is_program || spec->qualifier)
				offer_name(&suggestions, &close_call, &symbol->name, spec->query.text);
		}
		struct inlined_function *functions =
			(*plan)->is_program ? binary_inlined_functions((*plan)->binary) : NULL;
		FOR_EACH(function, functions)
			offer_name(&suggestions, &close_call, &function->name, spec->query.text);
	}
	SCOPED(free) char *nearest = suggestions_finish(&suggestions);
	return close_call ? text_format("did you mean '%s'?", close_call) : TAKE(nearest);
}

struct error *explain_unreadable(const struct spec *spec, const char *problem)
{
	return error_hint(error_new("cannot resolve '%s': %s", spec->text, problem),
			  "restore the debug information from the build, or name %s",
			  spec->kind == SPEC_LINES ? "a function instead" : "a function that is not always inlined");
}

static struct error *explain_function(const struct region_set *set, const struct request *request,
				      struct binary *suspect)
{
	const struct spec *spec = &request->spec;
	bool one_file = spec->qualifier && !spec_qualifier_is_version(spec);
	struct error *err = error_new("no function %s'%s' in %s%s", spec->query.glob ? "matches " : "",
				      one_file && !spec->version ? spec->query.text : spec->text,
				      spec_names_many_files(spec) ? spec->qualifier : suspect->path,
				      one_file ? "" : " or what it loads");
	SCOPED(free) char *suggestion = spec->query.glob ? NULL : suggest_function(set, spec);
	if (request->debug_problem)
		return error_hint(err, "%s%sit may be inlined, but %s", suggestion ? suggestion : "",
				  suggestion ? " Or " : "", request->debug_problem);
	if (suggestion)
		return error_hint(err, "%s", suggestion);
	if (!binary_has_local_symbols(suspect))
		return error_hint(err, "it is stripped: give an address, or %s", binary_debug_advice());
	if (!binary_has_lines(suspect) && !binary_has_stabs(suspect))
		return error_hint(err, "if it was inlined, rebuild with -g; `perforate functions %s` lists the names",
				  suspect->path);
	return error_hint(err, "`perforate functions %s` lists the names", suspect->path);
}

static struct error *explain_lines(const struct spec *spec, struct binary *suspect)
{
	if (!binary_has_lines(suspect) && binary_has_stabs(suspect))
		return error_hint(
			error_new("cannot resolve '%s': the debug information of %s is stabs, and only DWARF is read",
				  spec->text, suspect->path),
			"have the compiler write DWARF, or name a function instead");
	if (!binary_has_lines(suspect))
		return error_hint(
			error_new("cannot resolve '%s': %s has no debug information", spec->text, suspect->path),
			"rebuild with -g, install its debug symbols, or name a function instead");
	struct suggestions suggestions = { .typed = spec->from.file };
	SCOPED(array_free) const char **files = binary_source_files(suspect);
	FOR_EACH(file, files)
		suggestions_offer(&suggestions, *file);
	SCOPED(free) char *nearest = suggestions_finish(&suggestions);
	return error_hint(
		error_new("cannot resolve '%s': %s has no code from %s", spec->text, suspect->path, spec->from.file),
		"%s", nearest ? nearest : "check the file's name, and that it was compiled with -g");
}

static struct error *explain_unloaded(const struct region_set *set, const struct spec *spec)
{
	struct suggestions suggestions = { .typed = spec->qualifier };
	struct site_plan **plans = region_set_plans(set);
	FOR_EACH(plan, plans)
		suggestions_offer(&suggestions,
				  (*plan)->binary->soname ? (*plan)->binary->soname : path_base((*plan)->binary->path));
	SCOPED(free) char *nearest = suggestions_finish(&suggestions);
	return error_hint(error_new("'%s' was not measured: %s was never loaded", spec->text, spec->qualifier), "%s",
			  nearest ? nearest : "check the name after @; -V lists the files as they are loaded");
}

struct error *region_set_explain(struct region_set *set, const struct request *request)
{
	const struct spec *spec = &request->spec;
	struct binary *suspect = main_suspect(set, spec);
	if (request->problem)
		return error_hint(error_new("%s", request->problem->message), "%s", request->problem->hint);
	if (!suspect && spec->qualifier)
		return explain_unloaded(set, spec);
	if (!suspect)
		return error_hint(error_new("'%s' was not measured: no code of the program could be read", spec->text),
				  "check that the program's file is readable");
	if (spec->kind == SPEC_FUNCTION)
		return explain_function(set, request, suspect);
	if (request->debug_problem)
		return explain_unreadable(spec, request->debug_problem);
	if (spec->kind == SPEC_LINES)
		return explain_lines(spec, suspect);
	return error_hint(error_new("cannot resolve '%s': the program is a script, which has no addresses", spec->text),
			  "say which file they are in, as in %s@FILE", spec->text);
}

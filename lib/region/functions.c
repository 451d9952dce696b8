#include "region/functions.h"

#include "base/text.h"
#include "binary/go_wrappers.h"
#include "binary/symbols.h"
#include "binary/units.h"
#include "region/async.h"
#include "region/copies.h"
#include "region/shortlists.h"

// A Go function that has recovered from a panic goes on at a call of runtime.deferreturn, to which no jump leads.
static bool follows_recovery(struct binary *bin, const struct insn *insn)
{
	const struct symbol *callee =
		bin->is_go && insn->flow == FLOW_CALL ? binary_symbol_at(bin, insn->target) : NULL;
	return callee && text_equal(callee->name.raw, "runtime.deferreturn");
}

// As sites_for_returns, for those that the entry leads to.
static bool sites_for_all_returns(struct site_builder builder, const struct body *body)
{
	SCOPED(free) bool *reached = body_flags(body);
	ptrdiff_t first = body_index(body, body->entry);
	if (first >= 0)
		body_reach(body, (size_t)first, NULL, reached);
	FOR_EACH(index, body->indirect_targets)
		if (follows_recovery(builder.plan->binary, &body->insns[*index]))
			body_reach(body, *index, NULL, reached);
	// What seems out of reach may be data, or be entered in a way that is not known here.
	for (size_t i = 0; i < arrlenu(body->insns); i++)
		if (!reached[i] && body->insns[i].flow == FLOW_RETURN)
			return true;
	return sites_for_returns(builder, body, reached);
}

struct site *sites_for_function(struct site_builder builder, uint64_t entry, bool is_part)
{
	struct body body;
	body_open_at(builder.plan->binary, entry, &body);
	struct action enter = { .kind = ACTION_ENTER,
				.scope = builder_scope(builder, SCOPE_BODY, entry, 0),
				.is_part = is_part };
	uint64_t first_site = GREATER(entry, site_address(builder.plan->binary, entry));
	bool is_looped_to = false;
	for (size_t i = 0; i < arrlenu(body.insns); i++) {
		const struct insn *insn = &body.insns[i];
		enter.awaits_return = enter.awaits_return || (!insn->padding && body_escapes(&body, i));
		if ((insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH) &&
		    (insn->target == entry || insn->target == first_site))
			is_looped_to = builder_add(builder, insn->address, frame_rule_at_entry(),
						   (struct action){ .kind = ACTION_REPEAT, .scope = enter.scope });
	}
	enter.awaits_return = enter.awaits_return || sites_for_all_returns(builder, &body);
	body_release(&body);
	builder.opening.kind = OPENING_FUNCTION;
	builder.opening.view = FIRST_VIEW;
	struct site *site = builder_add(builder, entry, frame_rule_at_entry(), enter);
	site->is_looped_to |= is_looped_to;
	return site;
}

// `__libc_malloc`, `__GI___libc_malloc` and `malloc` are one function, and no news to anyone.
static bool is_internal_spelling(const char *alias, const char *name)
{
	return text_equal(alias, name) || (*alias == '_' && strstr(alias, name)) ||
	       (*name == '_' && strstr(name, alias));
}

static void add_alias(struct region *region, const char *alias)
{
	if (shgeti(region->alias_set, (char *)alias) >= 0)
		return;
	arrput(region->aliases, text_copy(alias));
	shputs(region->alias_set, (__typeof__(*region->alias_set)){ arrlast(region->aliases) });
}

static void note_aliases(struct site_builder builder, uint64_t address, const char *name)
{
	struct symbol *symbols = binary_symbols(builder.plan->binary);
	struct symbol *symbol = binary_symbol_at(builder.plan->binary, address);
	for (; symbol && symbol < symbols + arrlen(symbols) && symbol->span.start == address; symbol++)
		if (symbol->is_typed && !is_internal_spelling(name_plain(&symbol->name), name))
			add_alias(&builder.set->regions[builder.region], name_plain(&symbol->name));
}

static struct opening opening_of_symbol(struct site_builder builder, const struct symbol *symbol)
{
	const struct spec *spec = &builder.set->requests[builder.set->regions[builder.region].spec].spec;
	const char *raw = symbol->name.raw;
	bool is_clone = name_is_clone(&symbol->name);
	bool is_named = is_clone && spec->kind == SPEC_FUNCTION && text_equal(spec->query.text, raw);
	// gcc drops a result that no caller uses only in these two kinds.
	return (struct opening){ .is_clone = is_clone && !is_named,
				 .keeps_result = is_clone && !strstr(raw, ".isra") && !strstr(raw, ".part"),
				 .is_named_clone = is_named };
}

static void add_symbol(struct site_builder builder, struct symbol *symbol)
{
	uint64_t address = symbol->span.start;
	bool is_part = name_piece(&symbol->name) == PIECE_PART;
	note_aliases(builder, address, name_plain(&symbol->name));
	builder_note_location(builder, symbol->is_ifunc || is_part ? 0 : address);
	builder.set->regions[builder.region].bodies++;
	if (symbol->is_ifunc) {
		struct ifunc ifunc = { address, text_copy(symbol->name.raw), builder.region };
		arrput(builder.plan->ifuncs, ifunc);
	} else {
		builder.opening = opening_of_symbol(builder, symbol);
		struct site *site = sites_for_function(builder, address, is_part);
		FOR_EACH(action, site->actions) // Variants often share one body.
			if (action->kind == ACTION_ENTER && action->region == builder.region)
				action->variant = GREATER(action->variant, name_variant(&symbol->name));
	}
}

// Each process that loads the file chooses again.
static bool was_chosen(struct site_plan *home, uint64_t body, uint32_t region)
{
	uint64_t address = site_address(home->binary, body);
	const struct site *site = hmget(home->sites, GREATER(body, address));
	for (size_t i = 0; site && site->chosen_by_ifunc && i < arrlenu(site->actions); i++)
		if (site->actions[i].kind == ACTION_ENTER && site->actions[i].region == region)
			return true;
	return false;
}

void region_set_choose_body(struct region_set *set, const struct site_plan *plan, uint64_t resolver,
			    struct site_plan *home, uint64_t body)
{
	FOR_EACH(ifunc, plan->ifuncs) {
		if (ifunc->resolver != resolver || was_chosen(home, body, ifunc->region))
			continue;
		struct site_builder builder = { .set = set, .plan = home, .region = ifunc->region };
		sites_for_function(builder, body, false)->chosen_by_ifunc = true;
	}
}

void region_set_note_alias(struct region_set *set, struct site_plan *plan, const struct site *site, uint64_t resolver)
{
	FOR_EACH(action, site->actions) {
		FOR_EACH(ifunc, plan->ifuncs)
			if (action->kind == ACTION_ENTER && ifunc->region == action->region)
				note_aliases((struct site_builder){ .set = set, .plan = plan, .region = ifunc->region },
					     resolver, ifunc->symbol);
	}
}

static void add_copies(struct site_builder builder, const struct inlined_function *function)
{
	struct region *region = &builder.set->regions[builder.region];
	struct body host = { 0 };
	if (!region->location && function->file)
		region->location = text_format("%s:%d", path_base(function->file), function->line);
	builder_note_location(builder, 0);
	region->inlined_copies += arrlenu(function->copies);
	FOR_EACH(copy, function->copies) {
		sites_for_copy(builder, function, copy, &host);
		note_debug_problem(&region->debug_problem,
				   binary_debug_problem_at(builder.plan->binary, UNIT_LINES, copy->spans->start));
	}
	body_release(&host);
}

// Compilers name the resolver of target_clones as if it were a clone.
static bool is_resolver_of(const struct symbol *symbol, const struct spec *spec)
{
	return !symbol->is_ifunc && text_ends(symbol->name.raw, ".resolver") &&
	       !text_equal(symbol->name.raw, spec->query.text);
}

// A global function of C is defined in one place. Those of C++ and Rust may be inline, or generic.
static bool may_be_in_header(const struct candidate *candidate)
{
	const struct symbol *symbol = candidate->symbol;
	return !symbol || !symbol->is_global || text_starts(symbol->name.raw, "_Z") ||
	       text_starts(symbol->name.raw, "_R");
}

// The symbol version that the spec asks for in this file, or NULL.
static const char *version_in(const struct binary *bin, const struct spec *spec)
{
	return !spec->qualifier || binary_is_called(bin, spec->qualifier) ? spec->version : spec->qualifier;
}

// Its indexes count the symbols, and then the inlined functions. They change when debug files come into use.
static void update_shortlists(const struct region_set *set, struct site_plan *plan)
{
	struct binary *bin = plan->binary;
	unsigned version = 1U + bin->wants_debug_files + bin->wants_debug_symbols;
	if (plan->shortlists_version == version)
		return;
	SCOPED(array_free) const char **keys = NULL;
	SCOPED(array_free) const char **names = NULL;
	const struct symbol *symbols = binary_symbols(bin);
	const struct inlined_function *functions = binary_inlined_functions(bin);
	FOR_EACH(request, set->requests)
		arrput(keys, request->spec.kind == SPEC_FUNCTION ? request->spec.query.key : "");
	FOR_EACH(symbol, symbols)
		arrput(names, symbol->name.raw);
	FOR_EACH(function, functions)
		arrput(names, function->name.raw);
	shortlists_free(plan->shortlists);
	plan->shortlists = shortlists_create(keys, names);
	plan->shortlists_version = version;
}

static void try_candidate(const struct spec *spec, struct candidate candidate, struct candidate **found)
{
	if (!name_may_match(candidate.name, &spec->query))
		return;
	if ((candidate.match = name_match(candidate.name, &spec->query)))
		arrput(*found, candidate);
	candidate.name = name_closure_owner(candidate.name);
	candidate.is_closure = true;
	if (candidate.name && (candidate.match = name_match(candidate.name, &spec->query)))
		arrput(*found, candidate);
}

static void try_symbol(const struct region_set *set, const struct spec *spec, const char *version,
		       struct symbol *symbol, struct candidate **found)
{
	if (version && !(symbol->version && text_equal(symbol->version, version)))
		return;
	size_t before = arrlenu(*found);
	try_candidate(spec, (struct candidate){ .name = &symbol->name, .symbol = symbol }, found);
	if (arrlenu(*found) > before && (name_piece(&symbol->name) == PIECE_COLD || is_resolver_of(symbol, spec) ||
					 (set->exclude_clones && name_is_clone(&symbol->name))))
		arrsetlen(*found, before);
}

static struct candidate *find_candidates(const struct region_set *set, struct site_plan *plan,
					 const struct request *request)
{
	enum { FEWEST_SPECS_TO_LIST = 16 }; // With fewer, it is quicker to search the names for each.
	const struct spec *spec = &request->spec;
	struct binary *bin = plan->binary;
	struct candidate *found = NULL;
	const char *version = version_in(bin, spec);
	struct symbol *symbols = binary_symbols(bin);
	struct inlined_function *functions = version ? NULL : binary_inlined_functions(bin);
	size_t count = arrlenu(symbols) + arrlenu(functions);
	bool is_listed = arrlen(set->requests) >= FEWEST_SPECS_TO_LIST &&
			 strlen(spec->query.key) >= SHORTEST_LISTED_KEY && binary_dialect(bin) != DIALECT_FORTRAN;
	if (is_listed)
		update_shortlists(set, plan);
	const uint32_t *list = is_listed ? plan->shortlists[request - set->requests] : NULL;
	for (size_t i = 0; i < (is_listed ? arrlenu(list) : count); i++) {
		size_t index = list ? list[i] : i;
		if (index < arrlenu(symbols)) {
			try_symbol(set, spec, version, &symbols[index], &found);
		} else if (index < count) {
			struct inlined_function *function = &functions[index - arrlenu(symbols)];
			try_candidate(spec, (struct candidate){ .name = &function->name, .inlined = function }, &found);
		}
	}
	return found;
}

// A call through a wrapper is counted in the function that it wraps.
static bool wraps_a_match(struct binary *bin, const struct spec *spec, const struct candidate *candidate)
{
	struct symbol *wrapped = candidate->symbol ? binary_go_wrapped(bin, candidate->symbol) : NULL;
	return wrapped && name_match(&wrapped->name, &spec->query) == candidate->match;
}

void resolve_function(struct region_set *set, struct site_plan *plan, struct request *request)
{
	const struct spec *spec = &request->spec;
	SCOPED(array_free) struct candidate *candidates = find_candidates(set, plan, request);
	const char *problem = version_in(plan->binary, spec) ? NULL : binary_debug_problem(plan->binary, UNIT_ENTRIES);
	note_debug_problem(&request->debug_problem, problem);
	candidates_choose_async(plan->binary, candidates);
	enum match best = MATCH_NONE;
	FOR_EACH(candidate, candidates)
		best = GREATER(best, candidate->match);
	FOR_EACH(candidate, candidates) {
		if (!best || candidate->match != best || wraps_a_match(plan->binary, spec, candidate))
			continue;
		const char *title = best == MATCH_GLOB && !spec->labelled ? name_plain(candidate->name) : spec->name;
		struct site_builder builder = { .set = set, .plan = plan, .region = region_named(set, request, title) };
		request->found = true;
		note_debug_problem(&set->regions[builder.region].debug_problem, problem);
		set->regions[builder.region].may_be_in_header |= may_be_in_header(candidate);
		candidate_note_async(candidate, &set->regions[builder.region].notes);
		if (candidate->symbol)
			add_symbol(builder, candidate->symbol);
		else
			add_copies(builder, candidate->inlined);
	}
}

#include "region/values.h"

#include "region/value_sites.h"
#include "region/value_table.h"

struct error *values_want(struct region_set *set, const struct value_options *wanted)
{
	if (!wanted->options && !wanted->slowest)
		return NULL;
	return value_table_create(wanted, &set->values);
}

// Whether a region that is not found yet may turn out to be one that the value is for.
static bool may_come(const struct region_set *set, const struct wanted_value *wanted, bool is_final)
{
	const char *region = wanted->syntax.region;
	FOR_EACH(request, set->requests) {
		const struct spec *spec = &request->spec;
		bool is_named = !region || value_is_for_spec(region, spec);
		bool may_be_match = !is_named && spec->kind == SPEC_FUNCTION && spec->query.glob && !spec->labelled;
		// A spec that is never found has an error of its own.
		if (!request->found && (is_named || may_be_match) && !(is_final && wanted->problem))
			return true;
	}
	return false;
}

static struct error *no_such_region(const struct region_set *set, const char *name)
{
	struct suggestions suggestions = { .typed = name };
	FOR_EACH(region, set->regions)
		suggestions_offer(&suggestions, region->name);
	SCOPED(free) char *hint = suggestions_finish(&suggestions);
	return error_hint(error_new("no region is called '%s'", name), "%s",
			  hint ? hint : "before the colon, write a region as -r has it, or its label");
}

static struct error *explain_missing(const struct region_set *set, const struct wanted_value *wanted)
{
	const struct error *problem = wanted->problem;
	if (problem)
		return error_hint(error_new("%s", problem->message), "%s", problem->hint);
	FOR_EACH(region, set->regions)
		if (value_is_for_region(wanted->syntax.region, set, region))
			return NULL; // It has no sites yet, as an ifunc has none until its resolver has run.
	return wanted->syntax.region ? no_such_region(set, wanted->syntax.region) : NULL;
}

struct error *values_check(struct region_set *set, bool is_final)
{
	if (!set->values)
		return NULL;
	if (set->values->conflict)
		return TAKE(set->values->conflict);
	FOR_EACH(wanted, set->values->wanted) {
		struct error *err =
			wanted->is_found || may_come(set, wanted, is_final) ? NULL : explain_missing(set, wanted);
		if (err)
			return error_context(err, "%s '%s'", value_option_name(wanted->option), wanted->option->text);
	}
	return NULL;
}

size_t values_slot_count(const struct region_set *set)
{
	return set->values ? set->values->slot_count : 0;
}

size_t values_string_count(const struct region_set *set)
{
	return set->values ? set->values->string_count : 0;
}

static const struct region_slots *slots_of(const struct region_set *set, uint32_t region)
{
	return set->values && region < arrlenu(set->values->regions) ? &set->values->regions[region] : NULL;
}

const char *values_name(const struct region_set *set, uint32_t region, size_t slot)
{
	const struct region_slots *slots = slots_of(set, region);
	return slots && slot < MOST_SLOTS ? slots->names[slot] : NULL;
}

bool values_is_asked(const struct region_set *set, uint32_t region, size_t slot)
{
	const struct region_slots *slots = slots_of(set, region);
	return slots && slot < MOST_SLOTS && slots->wanted[slot];
}

char *value_text(const struct region_set *set, struct value value, const struct value_string *string)
{
	return value_formats_text(set->values ? &set->values->formats : &(struct value_formats){ 0 }, value, string);
}

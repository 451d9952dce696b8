#include "region/value_table.h"

enum { MOST_SHOWN = MOST_SLOTS - FIRST_SHOWN_SLOT };

const char *value_option_name(const struct value_option *option)
{
	return option->role == VALUE_BY ? "--by" : option->role == VALUE_PER ? "--per" : "--show";
}

static struct error *parse_wanted(struct wanted_value *wanted)
{
	const struct value_syntax *syntax = &wanted->syntax;
	TRY(value_parse(wanted->option->text, &wanted->syntax));
	if (wanted->option->role == VALUE_PER && (syntax->root == ROOT_CALLER || syntax->function == FUNCTION_STR))
		return error_hint(error_new("it is not a number"), "use --by, which gives a row to each value");
	return NULL;
}

// A value has the same string in every region, and so has one that is written twice.
static void choose_string(struct value_table *table, struct wanted_value *wanted)
{
	for (const struct wanted_value *other = table->wanted; other < wanted; other++) {
		if (text_equal(other->syntax.text, wanted->syntax.text)) {
			wanted->string = other->string;
			return;
		}
	}
	wanted->string = (uint32_t)table->string_count++;
}

struct error *value_table_create(const struct value_options *options, struct value_table **out)
{
	SCOPED(value_table_destroy) struct value_table *table = NEW(struct value_table);
	size_t shown = 0;
	bool shows_defaults = table->keeps_slow_calls = options->slowest > 0;
	FOR_EACH(option, options->options) {
		arrput(table->wanted, ((struct wanted_value){ .option = option }));
		struct wanted_value *wanted = &arrlast(table->wanted);
		struct error *err = parse_wanted(wanted);
		if (err)
			return error_context(err, "%s '%s'", value_option_name(option), option->text);
		if (wanted->syntax.function == FUNCTION_STR)
			choose_string(table, wanted);
		shown += option->role == VALUE_SHOW;
		shows_defaults &= option->role != VALUE_SHOW || wanted->syntax.region;
	}
	if (table->string_count > MOST_SHOWN)
		return error_hint(
			error_new("str() is used for %zu values, and the limit is %d", table->string_count, MOST_SHOWN),
			"leave some out");
	table->slot_count = FIRST_SHOWN_SLOT + (shows_defaults ? MOST_SHOWN : LESSER(shown, (size_t)MOST_SHOWN));
	*out = TAKE(table);
	return NULL;
}

void value_table_destroy(struct value_table *table)
{
	if (!table)
		return;
	FOR_EACH(wanted, table->wanted) {
		value_syntax_release(&wanted->syntax);
		error_free(wanted->problem);
	}
	FOR_EACH(slots, table->regions)
		for (size_t slot = 0; slot < MOST_SLOTS; slot++)
			free(slots->names[slot]);
	arrfree(table->wanted);
	arrfree(table->regions);
	value_formats_release(&table->formats);
	error_free(table->conflict);
	free(table);
}

// The slot from `first` to `last` that has this name, or else the first free one, or else -1.
static int take_slot(struct value_table *table, uint32_t region, const char *name, int first, int last)
{
	while (arrlenu(table->regions) <= region)
		arrput(table->regions, (struct region_slots){ 0 });
	char **names = table->regions[region].names;
	for (int slot = first; slot <= last; slot++) {
		if (!names[slot])
			names[slot] = text_copy(name);
		if (text_equal(names[slot], name))
			return slot;
	}
	return -1;
}

int value_table_default_slot(struct value_table *table, uint32_t region, const char *name)
{
	return take_slot(table, region, name, FIRST_SHOWN_SLOT, MOST_SLOTS - 1);
}

int value_table_slot(struct value_table *table, uint32_t region, const char *region_name, struct wanted_value *wanted)
{
	enum value_role role = wanted->option->role;
	const char *text = wanted->syntax.text, *option = value_option_name(wanted->option);
	int only = role == VALUE_BY ? SLOT_GROUP_KEY : SLOT_UNITS;
	int slot = role == VALUE_SHOW ? value_table_default_slot(table, region, text)
				      : take_slot(table, region, text, only, only);
	wanted->is_found = true;
	if (slot >= 0)
		table->regions[region].wanted[slot] = wanted;
	else if (!table->conflict && role == VALUE_SHOW)
		table->conflict = error_hint(
			error_new("'%s' has more than %d values to show, which is the limit", region_name, MOST_SHOWN),
			"leave some out, or give each to one region, as in --show REGION:VALUE");
	else if (!table->conflict)
		table->conflict =
			error_hint(error_new("'%s' has both %s '%s' and %s '%s', and can have only one", region_name,
					     option, table->regions[region].names[only], option, text),
				   "give each to one region, as in %s REGION:VALUE; -r LABEL=SPEC names a "
				   "function a second time",
				   option);
	return slot;
}

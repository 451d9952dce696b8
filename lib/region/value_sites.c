#include "region/value_sites.h"

#include "binary/frames.h"
#include "binary/scopes.h"
#include "region/value_objects.h"
#include "region/value_table.h"

bool value_is_for_spec(const char *name, const struct spec *spec)
{
	return text_equal(name, spec->name) || text_equal(name, spec->text);
}

bool value_is_for_region(const char *name, const struct region_set *set, const struct region *region)
{
	return !name || text_equal(name, region->name) || value_is_for_spec(name, &set->requests[region->spec].spec);
}

// The code of one action.
struct compilation {
	struct value_table *table;
	uint32_t region;
	const char *region_name;
	const struct opening *opening;
	struct call_view view;
	bool has_view;
	uint32_t defaults;		       // A bit for each slot that has been given one.
	struct value_op *at_entry, *at_return; // arrays
};

// Callers need none, and it takes time to make.
static struct call_view *view_of(struct compilation *c)
{
	if (!c->has_view)
		call_view_open(c->opening, &c->view);
	c->has_view = true;
	return &c->view;
}

static struct expression return_address(struct frame_rule rule)
{
	if (rule.return_is_in_register)
		return expression_of_register(arch.dwarf_return_address);
	struct expression expression = expression_of_register(rule.reg);
	expression.failed |= !rule.known || rule.outermost;
	expression_add(&expression, rule.indirect ? OP_LOAD : OP_OFFSET, (uint64_t)(int64_t)rule.offset);
	expression_add(&expression, OP_LOAD, (uint64_t)(int64_t)rule.return_offset);
	return expression;
}

// gcc may put the entry of a copy outside its addresses, where the copy would not be found again.
static uint64_t address_within(const struct inlined_copy *copy, uint64_t address)
{
	FOR_EACH(span, copy->spans)
		if (span->start < span->end && !spans_hold(copy->spans, address))
			return span->start;
	return address;
}

// How many functions hold a range's start: one, and those that it has inlined.
static uint64_t frames_of_range(const struct opening *opening)
{
	struct scopes scopes = binary_scopes_of_row(opening->binary, opening->start);
	uint64_t frames = 1;
	for (size_t i = 1; i < arrlenu(scopes.entries); i++)
		frames += scope_is_frame(&scopes, i);
	arrfree(scopes.entries);
	return frames;
}

// The stack of a range begins with the function that holds it, but its caller is the one that called that function.
static struct expression call_site(const struct opening *opening, bool is_for_stack)
{
	if (opening->kind == OPENING_FUNCTION)
		return expression_of(OP_RETURN_ADDRESS, 0);
	uint64_t address = opening->copy ? address_within(opening->copy, opening->address) : opening->address;
	uint64_t frames = opening->copy ? opening->copy->depth + 1 : frames_of_range(opening) - !is_for_stack;
	struct expression expression = frames ? expression_of(OP_ADDRESS, address + 1 - opening->site)
					      : return_address(binary_frame_rule(opening->binary, opening->site));
	expression_add(&expression, OP_CALL_SITE, frames);
	return expression;
}

// `*progress` counts the parts of the value that were found.
static struct error *compile_object(struct compilation *c, const struct wanted_value *wanted, struct object *object,
				    unsigned *progress, struct reading *out)
{
	const struct value_syntax *syntax = &wanted->syntax;
	struct binary *bin = c->opening->binary;
	size_t step;
	*progress = view_of(c)->signature.is_described;
	TRY(value_find_root(&c->view, syntax, c->region_name, object, &step));
	for (++*progress; step < arrlenu(syntax->steps); step++, ++*progress)
		TRY(object_step(bin, object, &syntax->steps[step]));
	if (syntax->function == FUNCTION_STR) {
		out->format = wanted->string;
		return object_read_string(bin, object, syntax->path, &out->expression);
	}
	bool is_number = syntax->function == FUNCTION_LOG2 || wanted->option->role == VALUE_PER;
	TRY(object_read(bin, object, syntax->path, is_number ? NULL : &c->table->formats, out));
	if (syntax->function == FUNCTION_LOG2)
		expression_add(&out->expression, OP_LOG2, 0);
	return NULL;
}

// A probe that had to move back comes before the instructions that DWARF takes to have run.
static void store(struct compilation *c, const struct object *object, const struct reading *reading, int slot)
{
	const struct value_op *first = reading->expression.ops;
	if (slot < 0 || c->opening->site < c->opening->address)
		return;
	if (first->code == OP_KEPT) {
		struct expression kept = expression_of(OP_REGISTER, first->operand);
		expression_store(&kept, slot, FORMAT_UNREADABLE, &c->at_entry);
	}
	expression_store(&reading->expression, slot, reading->format,
			 object->is_at_return ? &c->at_return : &c->at_entry);
}

static void add_wanted(struct compilation *c, struct wanted_value *wanted)
{
	struct object object = { 0 };
	struct reading reading = { .format = FORMAT_CALL_SITE };
	SCOPED(error_free) struct error *err = NULL;
	unsigned progress = 0;
	if (wanted->syntax.root == ROOT_CALLER)
		reading.expression = call_site(c->opening, false);
	else
		err = compile_object(c, wanted, &object, &progress, &reading);
	if (!err) {
		store(c, &object, &reading, value_table_slot(c->table, c->region, c->region_name, wanted));
	} else if (!wanted->problem || progress > wanted->progress) {
		error_free(wanted->problem);
		wanted->problem = TAKE(err);
		wanted->progress = progress;
	}
	arrfree(object.place);
}

// The parameters of a pack share one name, which then stands for the first.
static void add_default(struct compilation *c, const struct parameter *parameter, const char *name, bool is_result)
{
	if (!name || !type_is_shown_by_default(&parameter->type))
		return;
	struct object object = object_of_parameter(parameter);
	struct reading reading;
	object.is_at_return = is_result;
	int slot = failed(object_read(c->opening->binary, &object, name, &c->table->formats, &reading))
			   ? -1
			   : value_table_default_slot(c->table, c->region, name);
	if (slot >= 0 && !(c->defaults >> slot & 1)) {
		store(c, &object, &reading, slot);
		c->defaults |= 1U << slot;
	}
	arrfree(object.place);
}

static void add_defaults(struct compilation *c)
{
	const struct signature *signature = &view_of(c)->signature;
	FOR_EACH(parameter, signature->parameters)
		add_default(c, parameter, parameter->name, false);
	if (c->view.is_result_sure && signature->results && signature->results->place)
		add_default(c, signature->results, "retval", true);
}

static void append_part(struct value_op **code, const struct value_op *part)
{
	FOR_EACH(op, part)
		arrput(*code, *op);
	arrput(*code, (struct value_op){ .code = OP_END });
}

uint32_t value_site_add(struct region_set *set, uint32_t region, const struct opening *opening, struct site *site)
{
	struct compilation c = {
		.table = set->values, .region = region, .region_name = set->regions[region].name, .opening = opening
	};
	bool shows_defaults = c.table->keeps_slow_calls && opening->kind != OPENING_RANGE;
	FOR_EACH(wanted, c.table->wanted) {
		if (!value_is_for_region(wanted->syntax.region, set, &set->regions[region]))
			continue;
		add_wanted(&c, wanted);
		shows_defaults &= wanted->option->role != VALUE_SHOW;
	}
	if (shows_defaults)
		add_defaults(&c);
	if (c.table->keeps_slow_calls) {
		struct expression expression = call_site(opening, true);
		expression_store(&expression, SLOT_CALL_SITE, FORMAT_CALL_SITE, &c.at_entry);
	}
	uint32_t start = c.at_entry || c.at_return ? (uint32_t)arrlenu(site->value_code) + 1 : 0;
	if (start) {
		append_part(&site->value_code, c.at_entry);
		append_part(&site->value_code, c.at_return);
	}
	call_view_release(&c.view);
	arrfree(c.at_entry);
	arrfree(c.at_return);
	return start;
}

#include "region/value_sites.h"

#include "arch/convention.h"
#include "region/value_table.h"

bool value_is_for_spec(const char *name, const struct spec *spec)
{
	return text_equal(name, spec->name) || text_equal(name, spec->text);
}

bool value_is_for_region(const char *name, const struct region_set *set, const struct region *region)
{
	return !name || text_equal(name, region->name) || value_is_for_spec(name, &set->requests[region->spec].spec);
}

static void put(struct value_op **code, uint8_t opcode, uint64_t operand)
{
	arrput(*code, ((struct value_op){ .code = opcode, .size = 64, .operand = operand }));
}

static void store(struct value_op *code, int slot, uint32_t format)
{
	arrlast(code).flags |= OP_STORES;
	arrlast(code).slot = (uint8_t)slot;
	arrlast(code).format = format;
}

static void add_call_site(const struct opening *opening, int slot, struct value_op **code)
{
	if (opening->kind != OPENING_FUNCTION) {
		put(code, OP_ADDRESS, 1);
	} else if (arch.has_link_register) {
		put(code, OP_REGISTER, arch_register_index(arch.dwarf_return_address));
	} else {
		put(code, OP_REGISTER, arch_register_index(arch.dwarf_sp));
		put(code, OP_LOAD, 0);
	}
	put(code, OP_CALL_SITE, opening->copy ? opening->copy->depth + 1 : 0);
	store(*code, slot, FORMAT_CALL_SITE);
}

uint32_t value_site_add(struct region_set *set, uint32_t region, const struct opening *opening, struct site *site)
{
	struct value_table *table = set->values;
	SCOPED(array_free) struct value_op *at_return = NULL;
	size_t start = arrlenu(site->value_code);
	FOR_EACH(wanted, table->wanted) {
		const struct value_syntax *syntax = &wanted->syntax;
		if (!value_is_for_region(syntax->region, set, &set->regions[region]))
			continue;
		if (syntax->root == ROOT_NAME || syntax->steps) {
			if (!wanted->problem)
				wanted->problem = error_hint(error_new("types are not read"), "use arg0 to arg5");
			continue;
		}
		int slot = value_table_slot(table, region, set->regions[region].name, wanted);
		struct value_op **code = syntax->root == ROOT_RESULT ? &at_return : &site->value_code;
		if (slot >= 0 && syntax->root == ROOT_CALLER)
			add_call_site(opening, slot, code);
		if (slot < 0 || syntax->root == ROOT_CALLER || opening->kind != OPENING_FUNCTION || opening->is_clone)
			continue;
		put(code, OP_REGISTER,
		    arch_register_index(syntax->root == ROOT_RESULT ? arch_c_convention.results[0]
								    : arch_c_convention.arguments[syntax->argument]));
		arrlast(*code).flags = OP_IS_SIGNED;
		if (syntax->function)
			put(code, syntax->function == FUNCTION_STR ? OP_STRING : OP_LOG2, LONGEST_STRING);
		store(*code, slot, syntax->function == FUNCTION_STR ? wanted->string : FORMAT_UNSIGNED);
	}
	if (table->keeps_slow_calls)
		add_call_site(opening, SLOT_CALL_SITE, &site->value_code);
	if (arrlenu(site->value_code) == start && !at_return)
		return 0;
	put(&site->value_code, OP_END, 0);
	FOR_EACH(op, at_return)
		arrput(site->value_code, *op);
	put(&site->value_code, OP_END, 0);
	return (uint32_t)start + 1;
}

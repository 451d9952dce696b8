#include "region/signature.h"

#include "binary/entries.h"

// Link-time optimisation makes units that mix languages, so the one counts that holds the source's entry.
static enum language language_of(Dwarf_Die *origin, Dwarf_Die *root)
{
	enum { LANG_CPP_17 = 0x2a, LANG_CPP_20 = 0x2b, LANG_C17 = 0x2c }; // Newer than libdw's header.
	Dwarf_Die unit;
	int language = dwarf_diecu(origin, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
	switch (language > 0 ? language : dwarf_srclang(root)) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case LANG_C17:
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case LANG_CPP_17:
	case LANG_CPP_20:
		return LANGUAGE_C;
	case DW_LANG_Rust:
		return LANGUAGE_RUST;
	case DW_LANG_Go:
		return LANGUAGE_GO;
	default:
		return LANGUAGE_OTHER;
	}
}

static Dwarf_Die *parameter_entries(Dwarf_Die *function)
{
	Dwarf_Die *entries = NULL;
	FOR_EACH_CHILD(die, function) {
		if (dwarf_tag(&die) == DW_TAG_formal_parameter)
			arrput(entries, die);
		if (dwarf_tag(&die) != DW_TAG_GNU_formal_parameter_pack)
			continue;
		FOR_EACH_CHILD(packed, &die)
			arrput(entries, packed);
	}
	return entries;
}

// With -g1 or -gline-tables-only, every function seems to take and return nothing.
static bool has_types(Dwarf_Die *root)
{
	FOR_EACH_CHILD(die, root)
		if (dwarf_tag(&die) == DW_TAG_base_type || dwarf_tag(&die) == DW_TAG_pointer_type ||
		    dwarf_tag(&die) == DW_TAG_imported_unit)
			return true;
	return false;
}

// The answer is kept, as it may take a walk through the whole unit.
static bool describes_types(struct unit *unit, Dwarf_Die *origin)
{
	Dwarf_Die root;
	if (entry_flag(origin, DW_AT_prototyped) || !dwarf_diecu(origin, &root, NULL, NULL))
		return true;
	if (unit->typed.root != root.addr)
		unit->typed = (struct typed_root){ root.addr, has_types(&root) };
	return unit->typed.has_types;
}

static void add_parameter(struct signature *signature, const Dwarf_Die *die, Dwarf_Die instance)
{
	struct parameter parameter = { .name = entry_string(die, DW_AT_name),
				       .type = type_of(die),
				       .instance = instance };
	// gcc describes one constructor for all its variants, with the hidden parameters that any of them has.
	if (!instance.addr && parameter.name &&
	    (text_equal(parameter.name, "__in_chrg") || text_equal(parameter.name, "__vtt_parm")))
		return;
	if (parameter.name && strchr("~.", *parameter.name)) // Go's own names for those that have none.
		parameter.name = NULL;
	if (signature->language == LANGUAGE_GO && entry_flag(die, DW_AT_variable_parameter))
		arrput(signature->results, parameter);
	else
		arrput(signature->parameters, parameter);
}

// A clone or a copy may leave parameters out, or have them in another order.
static void add_by_origin(struct signature *signature, Dwarf_Die *origin, const Dwarf_Die *instances)
{
	SCOPED(array_free) Dwarf_Die *declared = parameter_entries(origin);
	FOR_EACH(die, declared) {
		Dwarf_Die found = { 0 };
		FOR_EACH(instance, instances)
			if (entry_origin(*instance).addr == entry_origin(*die).addr)
				found = *instance;
		add_parameter(signature, die, found);
	}
}

void signature_read(struct binary *bin, struct unit *unit, Dwarf_Die *function, struct signature *out)
{
	Dwarf_Die origin = entry_origin(*function), *root = unit_entries(bin, unit);
	const char *producer = entry_string(root, DW_AT_producer);
	SCOPED(array_free) Dwarf_Die *instances = parameter_entries(function);
	*out = (struct signature){ .language = language_of(&origin, root) };
	out->is_by_llvm = out->language != LANGUAGE_GO && !(producer && text_starts(producer, "GNU "));
	// In Go it is the abstract entry that leaves some out.
	if (out->language == LANGUAGE_GO && dwarf_tag(function) == DW_TAG_subprogram) {
		FOR_EACH(instance, instances)
			add_parameter(out, instance, *instance);
	} else {
		add_by_origin(out, &origin, instances);
	}
	struct type result = type_of(function);
	// An assembler says that it does not know the type, and Rust's () has no bytes.
	bool is_unknown = result.kind == TYPE_OTHER && !result.name && !result.size;
	if (result.kind != TYPE_VOID && !is_unknown)
		arrput(out->results, (struct parameter){ .type = result });
	out->is_described = out->parameters || out->results ||
			    (!is_unknown && out->language != LANGUAGE_GO && describes_types(unit, &origin));
}

static void release_parameters(struct parameter *parameters)
{
	FOR_EACH(parameter, parameters) {
		arrfree(parameter->passed);
		arrfree(parameter->place);
	}
	arrfree(parameters);
}

void signature_release(struct signature *signature)
{
	release_parameters(signature->parameters);
	release_parameters(signature->results);
}

#include "binary/entries.h"

#include "binary/dwarf_image.h"

// libdw looks for the target of DWARF 5's references to a shared file in the file that has the reference.
bool entry_referred_to(Dwarf_Attribute *attribute, Dwarf_Die *out)
{
	if (!attribute || (attribute->form != DW_FORM_ref_sup4 && attribute->form != DW_FORM_ref_sup8))
		return dwarf_formref_die(attribute, out);
	Dwarf *own = dwarf_cu_getdwarf(attribute->cu), *shared = dwarf_getalt(own);
	struct cursor value = dwarf_section(own, ".debug_info");
	value = cursor_from(value, (uintptr_t)attribute->valp - (uintptr_t)value.at);
	uint64_t offset = cursor_fixed(&value, attribute->form == DW_FORM_ref_sup4 ? 4 : 8);
	return shared && !value.failed && dwarf_offdie(shared, offset, out);
}

Dwarf_Attribute *entry_attribute(const Dwarf_Die *die, unsigned name, Dwarf_Attribute *out)
{
	Dwarf_Die holder = *die;
	for (int i = 0; holder.addr && i < MOST_REFERENCES; i++) {
		if (dwarf_attr(&holder, name, out))
			return out;
		if (!(dwarf_attr(&holder, DW_AT_abstract_origin, out) ||
		      dwarf_attr(&holder, DW_AT_specification, out)) ||
		    !entry_referred_to(out, &holder))
			break;
	}
	return NULL;
}

const char *entry_string(const Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(entry_attribute(die, name, &attribute));
}

uint64_t entry_number(const Dwarf_Die *die, unsigned name, uint64_t absent)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(entry_attribute(die, name, &attribute), &value) == 0 ? value : absent;
}

bool entry_flag(const Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	bool flag;
	return dwarf_formflag(entry_attribute(die, name, &attribute), &flag) == 0 && flag;
}

bool entry_reference(const Dwarf_Die *die, unsigned name, Dwarf_Die *out)
{
	Dwarf_Attribute attribute;
	return entry_referred_to(entry_attribute(die, name, &attribute), out);
}

Dwarf_Die entry_origin(Dwarf_Die die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die next;
	for (int i = 0;
	     i < MOST_REFERENCES && entry_referred_to(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &next); i++)
		die = next;
	return die;
}

bool entry_block(Dwarf_Attribute *attribute, struct cursor *out)
{
	Dwarf_Block block;
	if (dwarf_formblock(attribute, &block) != 0)
		return false;
	*out = (struct cursor){ block.data, block.data + block.length, false };
	return true;
}

bool entry_is_second_half(const Dwarf_Die *copy, const Dwarf_Die *origin, const void *around)
{
	if (origin->addr != around)
		return false;
	uint64_t line = entry_number(copy, DW_AT_call_line, 0), column = entry_number(copy, DW_AT_call_column, 0);
	return !line || (line == entry_number(origin, DW_AT_decl_line, 0) &&
			 column == entry_number(origin, DW_AT_decl_column, 0));
}

#include "binary/units.h"

#include "binary/debug_files.h"
#include "binary/dwarf_image.h"
#include "binary/split_files.h"

#include <dwarf.h>

struct unit_span {
	struct span span;
	size_t unit;
	uint64_t reach; // The greatest end of this span and those before it.
};

// clang writes no .debug_aranges, without which libdw cannot find the unit of an address.
struct unit_table {
	struct unit *units;	 // array
	struct unit_span *spans; // array, sorted
	struct {
		Dwarf_CU *key;
		char **value;
	} * files; // map: of line tables, for which no rows need be read
	struct split_files *split_files;
	char *problem; // Not of one unit.
	const char *first_problems[UNIT_PARTS];
};

static void release_unit_table(struct binary *bin)
{
	struct unit_table *table = TAKE(bin->units);
	FOR_EACH(unit, table->units) {
		for (size_t part = 0; part < UNIT_PARTS; part++)
			free(unit->problems[part]);
		line_table_release(&unit->lines);
	}
	for (ptrdiff_t i = 0; i < hmlen(table->files); i++)
		strings_free(table->files[i].value);
	hmfree(table->files);
	split_files_destroy(table->split_files);
	arrfree(table->units);
	arrfree(table->spans);
	free(table->problem);
	free(table);
}

static void table_fails(struct binary *bin, const char *extent, const char *reason)
{
	if (!bin->units->problem)
		bin->units->problem =
			text_format("%sthe debug information of %s cannot be read (%s)", extent, bin->path, reason);
}

void unit_fails(struct binary *bin, struct unit *unit, enum unit_part part, const char *reason)
{
	if (unit->problems[part])
		return;
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_name, &attribute));
	name = name ? name : split_file_name(&unit->die);
	unit->problems[part] = text_format("the %s of %s in %s cannot be read (%s)",
					   part == UNIT_LINES ? "line table" : "debug information",
					   name ? path_base(name) : "a unit", bin->path, reason);
	if (!bin->units->first_problems[part])
		bin->units->first_problems[part] = unit->problems[part];
}

const struct row *unit_rows(struct binary *bin, struct unit *unit)
{
	if (!unit->lines_read) {
		SCOPED(error_free) struct error *err = line_table_read(bin, &unit->die, &unit->lines);
		if (err)
			unit_fails(bin, unit, UNIT_LINES, err->message);
	}
	unit->lines_read = true;
	return unit->lines.rows;
}

static bool read_ranges(Dwarf_Die *die, struct span **out)
{
	struct span span;
	Dwarf_Addr base;
	ptrdiff_t at = 0;
	while ((at = dwarf_ranges(die, at, &base, &span.start, &span.end)) > 0)
		arrput(*out, span);
	return at == 0;
}

static void add_unit(struct binary *bin, Dwarf_Die die)
{
	struct unit_table *table = bin->units;
	SCOPED(array_free) struct span *spans = NULL;
	arrput(table->units, (struct unit){ .die = die });
	struct unit *unit = &arrlast(table->units);
	// A unit need not say where its code is, and then its line table does.
	if ((!read_ranges(&die, &spans) || !spans) && unit_rows(bin, unit))
		FOR_EACH(sequence, unit->lines.sequences)
			arrput(spans, *sequence);
	FOR_EACH(span, spans) {
		if (!span->start || span->start >= span->end)
			continue;
		unit->has_code = true;
		arrput(table->spans, ((struct unit_span){ .span = *span, .unit = arrlenu(table->units) - 1 }));
	}
}

// dwarf_get_units does not tell the end of the units from one that is cut short.
static void read_units(struct binary *bin, Dwarf *dwarf)
{
	Dwarf_Off offset = 0, next;
	size_t header_size, size = cursor_left(dwarf_section(dwarf, ".debug_info"));
	for (; offset < size; offset = next) {
		Dwarf_Die die;
		int status = dwarf_next_unit(dwarf, offset, &next, &header_size, NULL, NULL, NULL, NULL, NULL, NULL);
		if (status < 0)
			table_fails(bin, offset ? "a part of " : "", dwarf_reason());
		if (status)
			return;
		if (next > size || next <= offset) {
			table_fails(bin, offset ? "a part of " : "", "a unit runs past the end of .debug_info");
			return;
		}
		int tag = dwarf_offdie(dwarf, offset + header_size, &die) ? dwarf_tag(&die) : DW_TAG_invalid;
		if (tag == DW_TAG_compile_unit || tag == DW_TAG_skeleton_unit)
			add_unit(bin, die);
		else if (tag != DW_TAG_partial_unit && tag != DW_TAG_type_unit)
			table_fails(bin, "a part of ", dwarf_reason());
	}
}

static struct unit_table *unit_table(struct binary *bin)
{
	if (bin->units)
		return bin->units;
	struct unit_table *table = bin->units = NEW(struct unit_table);
	arrput(bin->releases, release_unit_table);
	Dwarf *dwarf = binary_dwarf(bin);
	if (binary_dwarf_problem(bin))
		table_fails(bin, "", binary_dwarf_problem(bin));
	if (dwarf)
		read_units(bin, dwarf);
	SORT(table->spans, compare_leading_u64);
	FOR_EACH(span, table->spans)
		span->reach = GREATER(span->span.end, span == table->spans ? 0 : span[-1].reach);
	return table;
}

struct unit *binary_units(struct binary *bin)
{
	return unit_table(bin)->units;
}

// One unit's span may lie in another's, where a compiler gives just the lowest and highest of its addresses.
struct unit *binary_unit_at(struct binary *bin, uint64_t address)
{
	struct unit_table *table = unit_table(bin);
	for (size_t i = COUNT_UP_TO(table->spans, address); i-- && table->spans[i].reach > address;)
		if (span_holds(table->spans[i].span, address))
			return &table->units[table->spans[i].unit];
	return NULL;
}

// A skeleton may have entries of its own, which are better than none. One with no code stands for a clang module.
Dwarf_Die *unit_entries(struct binary *bin, struct unit *unit)
{
	struct unit_table *table = unit_table(bin);
	if (!unit->split_sought && (unit->has_code || unit->problems[UNIT_LINES]) && split_file_name(&unit->die)) {
		if (!table->split_files)
			table->split_files = split_files_create(bin, arrlenu(table->units));
		SCOPED(error_free) struct error *err = split_files_find(table->split_files, &unit->die, &unit->split);
		if (err) {
			unit_fails(bin, unit, UNIT_ENTRIES, err->message);
			unit->split = (Dwarf_Die){ 0 };
		} else {
			unit->tables = split_tables_of(&unit->die, &unit->split);
		}
	}
	unit->split_sought = true;
	return unit->split.addr ? &unit->split : &unit->die;
}

void unit_ranges(struct binary *bin, struct unit *unit, Dwarf_Die *die, struct span **out)
{
	if (unit->split.addr ? !split_ranges(&unit->tables, die, out) : !read_ranges(die, out))
		unit_fails(bin, unit, UNIT_ENTRIES, unit->split.addr ? "invalid range of addresses" : dwarf_reason());
}

uint64_t unit_address(struct binary *bin, struct unit *unit, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	uint64_t address;
	if (!dwarf_attr(die, name, &attribute))
		return 0;
	if (unit->split.addr ? split_address(&unit->tables, &attribute, &address)
			     : dwarf_formaddr(&attribute, &address) == 0)
		return address;
	unit_fails(bin, unit, UNIT_ENTRIES, unit->split.addr ? "invalid address" : dwarf_reason());
	return 0;
}

// The attribute may be inherited from an entry of another unit, as after dwz or link-time optimisation.
static char **files_of(struct binary *bin, Dwarf_CU *owner)
{
	struct unit_table *table = unit_table(bin);
	struct line_table lines = { 0 };
	Dwarf_Die die;
	if (hmgeti(table->files, owner) < 0) {
		if (dwarf_cu_die(owner, &die, NULL, NULL, NULL, NULL, NULL, NULL))
			error_free(line_table_read_files(&die, &lines));
		hmput(table->files, owner, lines.files);
	}
	return hmget(table->files, owner);
}

const char *unit_file(struct binary *bin, struct unit *unit, Dwarf_Attribute *attribute)
{
	Dwarf_Word index;
	if (dwarf_formudata(attribute, &index) != 0)
		return NULL;
	char **files = files_of(bin, unit->split.addr ? unit->die.cu : attribute->cu);
	return index < arrlenu(files) ? files[index] : NULL;
}

const char *binary_debug_problem(struct binary *bin, enum unit_part part)
{
	struct unit_table *table = unit_table(bin);
	return table->problem ? table->problem : table->first_problems[part];
}

const char *binary_debug_problem_at(struct binary *bin, enum unit_part part, uint64_t address)
{
	struct unit *unit = binary_unit_at(bin, address);
	return unit ? unit->problems[part] : NULL;
}

#include "binary/symbols.h"

#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/dynamic.h"
#include "binary/frames.h"
#include "binary/go_module.h"
#include "binary/hardening.h"
#include "binary/sections.h"
#include "binary/symbol_sizes.h"

enum { VERSION_INDEX_MASK = 0x7fff, NESTING_LOOK_BACK = 32 };

struct symbol_table {
	struct symbol *symbols; // array
	const char **imports;	// array
	char **copied_names;	// array
	enum dialect dialect;
	bool has_locals;
};

// A symbol table as ELF has it.
struct source {
	const struct binary *bin;
	Elf *elf;
	Elf_Data *entries; // Or NULL.
	bool is_dynamic;
	size_t strings; // The number of their section, unless it is dynamic.
};

static struct source dynamic_source(struct binary *bin)
{
	if (!bin->dynamic_symbols) // libelf keeps each piece that it is asked for until the file is closed.
		bin->dynamic_symbols = binary_dynamic_symbols(bin);
	return (struct source){ bin, bin->elf, bin->dynamic_symbols, true, 0 };
}

static struct source full_source(const struct binary *bin, Elf *elf)
{
	GElf_Shdr header = { 0 };
	Elf_Data *entries = elf_getdata(elf_section_named(elf, ".symtab", &header), NULL);
	return (struct source){ bin, elf, entries, false, header.sh_link };
}

static const char *name_in(const struct source *source, const GElf_Sym *entry)
{
	return source->is_dynamic ? binary_dynamic_string(source->bin, entry->st_name)
				  : elf_strptr(source->elf, source->strings, entry->st_name);
}

// The names of the version definitions, by index.
static const char **read_versions(const struct binary *bin)
{
	const char **names = NULL;
	GElf_Verdef definition;
	GElf_Verdaux first;
	Elf_Data *data = binary_version_definitions(bin);
	for (size_t at = 0; data && at < data->d_size && gelf_getverdef(data, (int)at, &definition);
	     at += definition.vd_next) {
		while (arrlen(names) <= definition.vd_ndx)
			arrput(names, NULL);
		if (!(definition.vd_flags & VER_FLG_BASE) &&
		    gelf_getverdaux(data, (int)(at + definition.vd_aux), &first))
			names[definition.vd_ndx] = binary_dynamic_string(bin, first.vda_name);
		if (!definition.vd_next)
			break;
	}
	return names;
}

static bool is_code_label(Elf *elf, const GElf_Sym *entry, const char *name)
{
	GElf_Shdr section;
	return GELF_ST_TYPE(entry->st_info) == STT_NOTYPE && !strchr(".$", *name) && entry->st_shndx < SHN_LORESERVE &&
	       gelf_getshdr(elf_getscn(elf, entry->st_shndx), &section) && (section.sh_flags & SHF_EXECINSTR) &&
	       entry->st_value - section.sh_addr < section.sh_size;
}

// In .symtab, a versioned name is `name@VERSION` or `name@@VERSION`.
static void split_version(struct symbol_table *table, struct symbol *symbol)
{
	const char *at = strchr(symbol->name.raw, '@');
	if (!at || at == symbol->name.raw)
		return;
	symbol->version = at + strspn(at, "@");
	arrput(table->copied_names, text_copy_part(symbol->name.raw, (size_t)(at - symbol->name.raw)));
	symbol->name.raw = arrlast(table->copied_names);
}

static bool read_table(struct binary *bin, struct source source)
{
	struct symbol_table *table = bin->symbols;
	GElf_Sym entry;
	GElf_Versym version;
	size_t available;
	Elf_Data *data = source.entries, *versions = source.is_dynamic ? binary_symbol_versions(bin) : NULL;
	SCOPED(array_free) const char **version_names = versions ? read_versions(bin) : NULL;
	if (data)
		arrsetcap(table->symbols, arrlenu(table->symbols) + data->d_size / sizeof entry);
	for (int i = 1; data && gelf_getsym(data, i, &entry); i++) {
		int type = GELF_ST_TYPE(entry.st_info);
		bool typed = type == STT_FUNC || type == STT_GNU_IFUNC;
		const char *name = typed || type == STT_NOTYPE ? name_in(&source, &entry) : NULL;
		if (!name || !*name)
			continue;
		if (*name == '_' && (text_starts(name, "_gfortran_") || (name[1] == '_' && strstr(name, "_MOD_"))))
			table->dialect = DIALECT_FORTRAN;
		if (entry.st_shndx == SHN_UNDEF && source.is_dynamic)
			arrput(table->imports, name);
		if (entry.st_shndx == SHN_UNDEF || !(typed || is_code_label(source.elf, &entry, name)) ||
		    !binary_code(bin, entry.st_value, &available) || (bin->is_go && !entry.st_size))
			continue;
		struct symbol symbol = { .span = { entry.st_value, entry.st_value + LESSER(entry.st_size, available) },
					 .name.raw = name,
					 .is_ifunc = type == STT_GNU_IFUNC,
					 .is_global = GELF_ST_BIND(entry.st_info) != STB_LOCAL,
					 .is_typed = typed };
		if (gelf_getversym(versions, i, &version) && (version & VERSION_INDEX_MASK) < arrlen(version_names))
			symbol.version = version_names[version & VERSION_INDEX_MASK];
		split_version(table, &symbol);
		arrput(table->symbols, symbol);
	}
	return data;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;
	if (a->span.start != b->span.start)
		return ORDER(a->span.start, b->span.start);
	int by_name = strcmp(a->name.raw, b->name.raw);
	return by_name ? by_name : ORDER(!a->version, !b->version);
}

// Every library of every run is sorted, so the symbols are first dealt into buckets by address, a few to each.
static void sort_symbols(struct symbol_table *table)
{
	size_t count = arrlenu(table->symbols);
	uint64_t lowest = UINT64_MAX, highest = 0;
	if (!count)
		return;
	SCOPED(array_free) struct symbol *unsorted = TAKE(table->symbols);
	SCOPED(free) size_t *ends = allocate(count + 1, sizeof(size_t));
	FOR_EACH(symbol, unsorted) {
		lowest = LESSER(lowest, symbol->span.start);
		highest = GREATER(highest, symbol->span.start);
	}
	uint64_t width = (highest - lowest) / count + 1;
	FOR_EACH(symbol, unsorted)
		ends[(symbol->span.start - lowest) / width + 1]++;
	for (size_t i = 1; i <= count; i++)
		ends[i] += ends[i - 1];
	struct symbol *sorted = arraddnptr(table->symbols, count);
	FOR_EACH(symbol, unsorted)
		sorted[ends[(symbol->span.start - lowest) / width]++] = *symbol;
	for (size_t i = 0, start = 0; i < count; start = ends[i++])
		if (ends[i] - start > 1)
			qsort(sorted + start, ends[i] - start, sizeof *sorted, compare_symbols);
}

// Drops what both tables hold, and labels inside functions.
static void drop_repeats(struct symbol_table *table)
{
	size_t kept = 0;
	struct span function = { 0 };
	FOR_EACH(symbol, table->symbols) {
		const struct symbol *last = kept ? &table->symbols[kept - 1] : NULL;
		if (last && last->span.start == symbol->span.start && text_equal(last->name.raw, symbol->name.raw) &&
		    (!symbol->version || text_equal(last->version, symbol->version)))
			continue;
		if (!symbol->is_typed && !symbol->is_global && span_holds(function, symbol->span.start))
			continue;
		if (symbol->span.end > function.end)
			function = symbol->span;
		symbol->name.dialect = table->dialect;
		table->symbols[kept++] = *symbol;
	}
	arrsetlen(table->symbols, kept);
}

static void release_symbol_table(struct binary *bin)
{
	struct symbol_table *table = TAKE(bin->symbols);
	FOR_EACH(symbol, table->symbols)
		name_release(&symbol->name);
	arrfree(table->symbols);
	arrfree(table->imports);
	strings_free(table->copied_names);
	free(table);
}

static struct symbol_table *symbol_table(struct binary *bin)
{
	if (bin->symbols)
		return bin->symbols;
	struct symbol_table *table = bin->symbols = NEW(struct symbol_table);
	arrput(bin->releases, release_symbol_table);
	read_table(bin, dynamic_source(bin));
	table->has_locals = read_table(bin, full_source(bin, bin->elf)) ||
			    read_table(bin, full_source(bin, binary_debug_elf(bin))) ||
			    read_table(bin, full_source(bin, binary_mini_debug_elf(bin))) ||
			    (bin->is_go && go_module_read(bin, &table->symbols));
	if (bin->is_go)
		table->dialect = DIALECT_GO;
	sort_symbols(table);
	drop_repeats(table);
	symbols_drop_hardening(bin, table->symbols);
	symbols_find_sizes(bin, table->symbols);
	return table;
}

struct symbol *binary_symbols(struct binary *bin)
{
	return symbol_table(bin)->symbols;
}

const char **binary_imports(struct binary *bin)
{
	return symbol_table(bin)->imports;
}

enum dialect binary_dialect(struct binary *bin)
{
	return symbol_table(bin)->dialect;
}

bool binary_has_local_symbols(struct binary *bin)
{
	return symbol_table(bin)->has_locals;
}

struct symbol *binary_symbol_around(struct binary *bin, uint64_t address)
{
	struct symbol *symbols = binary_symbols(bin);
	size_t count = COUNT_UP_TO(symbols, address);
	for (size_t back = 1; back <= count && back <= NESTING_LOOK_BACK; back++)
		if (span_holds(symbols[count - back].span, address))
			return &symbols[count - back];
	return NULL;
}

struct symbol *binary_symbol_at(struct binary *bin, uint64_t address)
{
	struct symbol *symbols = binary_symbols(bin);
	size_t first = address ? COUNT_UP_TO(symbols, address - 1) : 0;
	return first < arrlenu(symbols) && symbols[first].span.start == address ? &symbols[first] : NULL;
}

struct symbol *binary_symbol_named(struct binary *bin, const char *raw)
{
	struct symbol *symbols = binary_symbols(bin);
	FOR_EACH(symbol, symbols)
		if (text_equal(symbol->name.raw, raw))
			return symbol;
	return NULL;
}

bool binary_function_around(struct binary *bin, uint64_t address, struct span *out)
{
	const struct symbol *symbol = binary_symbol_around(bin, address);
	if (symbol)
		*out = symbol->span;
	return symbol || binary_frame_span(bin, address, out);
}

static uint64_t find_variable(struct source source, const char *raw, uint64_t *size)
{
	GElf_Sym entry;
	for (int i = 1; gelf_getsym(source.entries, i, &entry); i++) {
		const char *name = name_in(&source, &entry);
		if (GELF_ST_TYPE(entry.st_info) == STT_OBJECT && entry.st_shndx != SHN_UNDEF && name &&
		    text_equal(name, raw)) {
			*size = entry.st_size;
			return entry.st_value;
		}
	}
	return 0;
}

uint64_t binary_variable(struct binary *bin, const char *raw, uint64_t *size)
{
	uint64_t address = find_variable(dynamic_source(bin), raw, size);
	if (!address)
		address = find_variable(full_source(bin, bin->elf), raw, size);
	return address ? address : find_variable(full_source(bin, binary_debug_elf(bin)), raw, size);
}

static size_t obscurity(const struct symbol *symbol)
{
	return (symbol->is_global ? 0 : 1U << 20) + (strspn(symbol->name.raw, "_") << 10) + strlen(symbol->name.raw);
}

struct symbol *binary_usual_symbol(struct binary *bin, struct symbol *symbol)
{
	struct symbol *symbols = binary_symbols(bin), *first = binary_symbol_at(bin, symbol->span.start), *best = first;
	for (struct symbol *other = first; other < symbols + arrlen(symbols) && other->span.start == first->span.start;
	     other++)
		best = obscurity(other) < obscurity(best) ? other : best;
	return best;
}

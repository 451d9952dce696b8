#include "binary/cold_parts.h"

#include "base/text.h"

struct cold_family {
	char *key;			 // The name of the owners.
	struct symbol **parts, **owners; // arrays
};

struct cold_table {
	struct cold_family *families; // map
	bool has_owners;
};

// NULL for a symbol that is no cold part. The caller frees it.
static char *owner_name(const struct symbol *symbol)
{
	const char *suffix = name_piece(&symbol->name) == PIECE_COLD ? name_cold_suffix(symbol->name.raw) : NULL;
	return suffix ? text_copy_part(symbol->name.raw, (size_t)(suffix - symbol->name.raw)) : NULL;
}

static void release_cold_table(struct binary *bin)
{
	struct cold_table *table = TAKE(bin->cold_parts);
	for (ptrdiff_t i = 0; i < shlen(table->families); i++) {
		arrfree(table->families[i].parts);
		arrfree(table->families[i].owners);
	}
	shfree(table->families);
	free(table);
}

static struct cold_family *family_named(struct cold_table *table, const char *name)
{
	return name && shlen(table->families) ? shgetp_null(table->families, (char *)name) : NULL;
}

static struct cold_table *cold_table(struct binary *bin)
{
	if (bin->cold_parts)
		return bin->cold_parts;
	struct cold_table *table = bin->cold_parts = NEW(struct cold_table);
	arrput(bin->releases, release_cold_table);
	sh_new_strdup(table->families);
	struct symbol *symbols = binary_has_local_symbols(bin) ? binary_symbols(bin) : NULL;
	FOR_EACH(symbol, symbols) {
		SCOPED(free) char *name = owner_name(symbol);
		if (!name)
			continue;
		if (!family_named(table, name))
			shputs(table->families, (struct cold_family){ .key = name });
		struct cold_family *family = family_named(table, name);
		arrput(family->parts, symbol);
	}
	return table;
}

struct symbol *const *binary_cold_parts_of(struct binary *bin, const struct symbol *function)
{
	const struct cold_family *family = family_named(cold_table(bin), function->name.raw);
	return family ? family->parts : NULL;
}

struct symbol *const *binary_owners_of(struct binary *bin, const struct symbol *cold_part)
{
	struct cold_table *table = cold_table(bin);
	struct symbol *symbols = table->has_owners ? NULL : binary_symbols(bin);
	FOR_EACH(symbol, symbols) {
		struct cold_family *family = family_named(table, symbol->name.raw);
		if (family)
			arrput(family->owners, symbol);
	}
	table->has_owners = true;
	SCOPED(free) char *name = owner_name(cold_part);
	const struct cold_family *family = family_named(table, name);
	return family ? family->owners : NULL;
}

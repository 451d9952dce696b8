#include "region/catalog.h"

#include "base/text.h"
#include "binary/go_wrappers.h"
#include "binary/inlines.h"
#include "binary/lines.h"
#include "binary/symbols.h"
#include "region/spec.h"

static bool spec_finds(const char *text, struct name *name)
{
	struct spec spec;
	if (failed(spec_parse(text, NULL, &spec)))
		return false;
	bool found = spec.kind == SPEC_FUNCTION && !spec.labelled && !spec.qualifier &&
		     name_match(name, &spec.query) == MATCH_EXACT;
	spec_release(&spec);
	return found;
}

// Some names would be read as a label, a range or a file; those are escaped.
static char *accepted_spelling(struct name *name)
{
	const char *signature = name_signature(name);
	if (spec_finds(signature, name))
		return text_copy(signature);
	SCOPED(free) char *escaped = NULL;
	for (const char *at = signature; *at; at++)
		text_append(&escaped, "%s%c", at == signature || strchr("=@*?\\-:", *at) ? "\\" : "", *at);
	return escaped && spec_finds(escaped, name) ? TAKE(escaped) : text_copy(name->raw);
}

static int compare_entries(const void *left, const void *right)
{
	const struct catalog_entry *a = left, *b = right;
	int order = strcmp(a->name, b->name);
	return order ? order : ORDER(a->address - 1, b->address - 1);
}

static bool same_file(const struct catalog_entry *a, const struct catalog_entry *b)
{
	return !a->file || !b->file || text_equal(path_base(a->file), path_base(b->file));
}

// Static functions of one name in different files stay apart.
static struct catalog_entry *merge_pieces(struct catalog_entry *pieces)
{
	struct catalog_entry *entries = NULL;
	SORT(pieces, compare_entries);
	FOR_EACH(piece, pieces) {
		struct catalog_entry *into = NULL;
		for (size_t i = arrlenu(entries); i-- && text_equal(entries[i].name, piece->name);)
			into = same_file(&entries[i], piece) || (!into && !piece->address) ? &entries[i] : into;
		if (!into) {
			arrput(entries, *piece);
			continue;
		}
		into->size += piece->address == into->address ? 0 : piece->size;
		into->inlined_copies += piece->inlined_copies;
		if (piece->file && (!into->file || !piece->address))
			*into = (struct catalog_entry){ into->name,  piece->file,
							piece->line, into->address ? into->address : piece->address,
							into->size,  into->inlined_copies };
		free(piece->name);
	}
	arrfree(pieces);
	return entries;
}

struct catalog_entry *catalog_create(struct binary *bin, const char *glob)
{
	struct catalog_entry *pieces = NULL;
	struct name_query query;
	name_query_init(&query, glob ? glob : "");
	struct symbol *symbols = binary_symbols(bin);
	FOR_EACH(symbol, symbols) {
		struct row row = { 0 };
		if (name_piece(&symbol->name) == PIECE_COLD || (glob && !name_match(&symbol->name, &query)))
			continue;
		if (name_piece(&symbol->name) == PIECE_WHOLE && !binary_go_wrapped(bin, symbol))
			binary_function_place(bin, symbol->span.start, &row);
		arrput(pieces,
		       ((struct catalog_entry){ accepted_spelling(&symbol->name), row.file, row.line,
						symbol->span.start, symbol->span.end - symbol->span.start, 0 }));
	}
	struct inlined_function *functions = binary_inlined_functions(bin);
	FOR_EACH(function, functions)
		if (!glob || name_match(&function->name, &query))
			arrput(pieces, ((struct catalog_entry){ accepted_spelling(&function->name), function->file,
								function->line, 0, 0, arrlenu(function->copies) }));
	name_query_release(&query);
	return merge_pieces(pieces);
}

void catalog_free(struct catalog_entry *entries)
{
	FOR_EACH(entry, entries)
		free(entry->name);
	arrfree(entries);
}

char *catalog_spec_at(struct binary *bin, uint64_t address)
{
	struct symbol *symbol = binary_symbol_at(bin, address);
	if (!symbol)
		return text_format("0x%jx@%s", (uintmax_t)address, path_base(bin->path));
	return accepted_spelling(&binary_usual_symbol(bin, symbol)->name);
}

#include "binary/source_frames.h"

#include "binary/entries.h"
#include "binary/inlines.h"
#include "binary/scopes.h"
#include "binary/symbols.h"

static char *location_text(const char *file, uint64_t line)
{
	return file && line ? text_format("%s:%ju", path_base(file), (uintmax_t)line) : NULL;
}

static char *name_of_body(struct binary *bin, uint64_t address, const Dwarf_Die *die)
{
	struct symbol *symbol = binary_symbol_around(bin, address);
	if (symbol)
		return text_copy(name_plain(&binary_usual_symbol(bin, symbol)->name));
	return die ? text_copy(entry_string(die, DW_AT_name)) : NULL;
}

static char *name_of_copy(struct binary *bin, const Dwarf_Die *origin)
{
	struct inlined_function *function = binary_inlined_function(bin, origin);
	return text_copy(function ? name_plain(&function->name) : entry_string(origin, DW_AT_name));
}

struct source_frame *binary_source_frames(struct binary *bin, uint64_t address)
{
	struct scopes scopes = binary_scopes_at(bin, address);
	struct source_frame *frames = NULL;
	arrput(frames, ((struct source_frame){ .function = name_of_body(bin, address, scopes.entries) }));
	for (size_t i = 1; i < arrlenu(scopes.entries); i++) {
		if (!scope_is_frame(&scopes, i))
			continue;
		Dwarf_Die *copy = &scopes.entries[i], origin = entry_origin(*copy);
		Dwarf_Attribute attribute;
		const char *file = unit_file(bin, scopes.unit, dwarf_attr(copy, DW_AT_call_file, &attribute));
		arrlast(frames).location = location_text(file, entry_number(copy, DW_AT_call_line, 0));
		arrput(frames, ((struct source_frame){ .function = name_of_copy(bin, &origin) }));
	}
	struct row row;
	if (binary_last_row_at(bin, address, &row))
		arrlast(frames).location = location_text(row.file, (uint64_t)row.line);
	arrfree(scopes.entries);
	return frames;
}

void source_frames_free(struct source_frame *frames)
{
	FOR_EACH(frame, frames) {
		free(frame->function);
		free(frame->location);
	}
	arrfree(frames);
}

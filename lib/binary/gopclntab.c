#include "binary/gopclntab.h"

#include "base/containers.h"
#include "binary/cursor.h"

#include <string.h>

enum { HEADER_SIZE = 8, WORD = 8 };
static const uint32_t go_1_2 = 0xfffffffb, go_1_16 = 0xfffffffa, go_1_18 = 0xfffffff0, go_1_20 = 0xfffffff1;

struct layout {
	struct cursor table;
	uint64_t count;
	uint64_t names_at, index_at, records_at;
	size_t field_size;
};

static uint64_t number_at(struct cursor *table, uint64_t offset, size_t size)
{
	table->failed |= offset > (size_t)(table->end - table->at);
	struct cursor field = { table->at + (table->failed ? 0 : offset), table->end, table->failed };
	uint64_t value = cursor_fixed(&field, size);
	table->failed = field.failed;
	return value;
}

static uint64_t header_word(struct layout *layout, size_t index)
{
	return number_at(&layout->table, HEADER_SIZE + index * WORD, WORD);
}

static bool read_layout(struct layout *layout)
{
	uint64_t magic = number_at(&layout->table, 0, 4);
	if (number_at(&layout->table, 4, 2) != 0 || number_at(&layout->table, 7, 1) != WORD)
		return false;
	layout->count = header_word(layout, 0);
	layout->field_size = WORD;
	if (magic == go_1_2) {
		layout->index_at = HEADER_SIZE + WORD;
	} else if (magic == go_1_16) {
		layout->names_at = header_word(layout, 2);
		layout->index_at = layout->records_at = header_word(layout, 6);
	} else if (magic == go_1_18 || magic == go_1_20) {
		layout->names_at = header_word(layout, 3);
		layout->index_at = layout->records_at = header_word(layout, 7);
		layout->field_size = 4;
	} else {
		return false;
	}
	return !layout->table.failed;
}

bool gopclntab_extent(const uint8_t *table, size_t size, struct span *out, bool *is_relative)
{
	enum { MAGIC_LAST = 3 };
	struct layout layout = { .table = { table, table + size, false } };
	if (size < HEADER_SIZE || table[MAGIC_LAST] != 0xff || !read_layout(&layout) || layout.count > size)
		return false;
	size_t field = layout.field_size;
	out->start = number_at(&layout.table, layout.index_at, field);
	out->end = number_at(&layout.table, layout.index_at + layout.count * 2 * field, field);
	*is_relative = field < WORD;
	return !layout.table.failed && out->start < out->end;
}

void gopclntab_read(const uint8_t *table, size_t size, uint64_t text_start, struct symbol **symbols)
{
	struct layout layout = { .table = { table, table + size, false } };
	if (!read_layout(&layout))
		return;
	size_t field = layout.field_size;
	for (uint64_t i = 0; i < layout.count; i++) {
		uint64_t entry = layout.index_at + i * 2 * field;
		uint64_t start = number_at(&layout.table, entry, field);
		uint64_t record = layout.records_at + number_at(&layout.table, entry + field, field);
		uint64_t end = number_at(&layout.table, entry + 2 * field, field);
		uint64_t name = layout.names_at + number_at(&layout.table, record + field, 4);
		if (layout.table.failed || end < start || end > UINT64_MAX - text_start || name >= size ||
		    !memchr(table + name, 0, size - name))
			return;
		struct symbol symbol = { .span = { text_start + start, text_start + end },
					 .name.raw = (const char *)table + name,
					 .is_typed = true };
		if (table[name] && end > start)
			arrput(*symbols, symbol);
	}
}

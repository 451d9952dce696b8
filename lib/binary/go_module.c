#include "binary/go_module.h"

#include "binary/gopclntab.h"
#include "binary/pointers.h"
#include "binary/sections.h"

enum { TABLE_ALIGNMENT = 8, MODULE_WORDS = 40 };

static bool is_code(const struct binary *bin, struct span span)
{
	size_t available;
	return span.start < span.end && binary_code(bin, span.start, &available) && available >= span.end - span.start;
}

// The table counts from the start of Go's code, which an external linker may put anywhere. The runtime's moduledata
// begins with the table's address, and later has minpc and maxpc, which are as far apart as the table's two ends.
static bool find_text_start(const struct binary *bin, uint64_t table, struct span extent, uint64_t *out)
{
	SCOPED(array_free) uint64_t *modules = binary_pointers_to(bin, table);
	FOR_EACH(module, modules) {
		uint64_t words[MODULE_WORDS];
		binary_read_pointers(bin, *module, MODULE_WORDS, words);
		for (size_t i = 1; i + 1 < MODULE_WORDS; i++) {
			struct span code = { words[i], words[i + 1] };
			if (code.end - code.start == extent.end - extent.start && is_code(bin, code)) {
				*out = code.start - extent.start;
				return true;
			}
		}
	}
	return false;
}

static bool search(const struct binary *bin, uint64_t start, struct symbol **symbols)
{
	size_t size, before = arrlenu(*symbols);
	const uint8_t *bytes = binary_bytes(bin, start, &size);
	for (size_t at = -start % TABLE_ALIGNMENT; at < size && arrlenu(*symbols) == before; at += TABLE_ALIGNMENT) {
		struct span extent;
		bool is_relative;
		uint64_t text_start = 0;
		if (gopclntab_extent(bytes + at, size - at, &extent, &is_relative) &&
		    (is_relative ? find_text_start(bin, start + at, extent, &text_start) : is_code(bin, extent)))
			gopclntab_read(bytes + at, size - at, text_start, symbols);
	}
	return arrlenu(*symbols) > before;
}

bool go_module_read(const struct binary *bin, struct symbol **symbols)
{
	GElf_Shdr header;
	if (elf_section_named(bin->elf, ".gopclntab", &header))
		return search(bin, header.sh_addr, symbols);
	// An external linker may merge the table into a larger section, near the end of the file.
	for (size_t i = arrlenu(bin->segments); i--;)
		if (search(bin, bin->segments[i].span.start, symbols))
			return true;
	return false;
}

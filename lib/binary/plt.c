#include "binary/plt.h"

#include "arch/stub.h"
#include "base/text.h"
#include "binary/sections.h"
#include "binary/symbols.h"

enum { USUAL_STUB_SIZE = 16 };

static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

struct span binary_plt_span(const struct binary *bin)
{
	struct span all = { UINT64_MAX, 0 };
	GElf_Shdr header;
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (elf_section_named(bin->elf, sections[i], &header))
			all = (struct span){ LESSER(all.start, header.sh_addr),
					     GREATER(all.end, header.sh_addr + header.sh_size) };
	return all.end ? all : (struct span){ 0 };
}

bool binary_plt_stub(const struct binary *bin, uint64_t address, struct span *out)
{
	GElf_Shdr header;
	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		if (!elf_section_named(bin->elf, sections[i], &header) || address - header.sh_addr >= header.sh_size)
			continue;
		uint64_t size = header.sh_entsize ? header.sh_entsize : USUAL_STUB_SIZE;
		out->start = address - (address - header.sh_addr) % size;
		out->end = out->start + size;
		return true;
	}
	return false;
}

char *binary_plt_name(struct binary *bin, const struct code_pointer *pointers, struct span stub)
{
	size_t available = 0;
	const uint8_t *code = binary_code(bin, stub.start, &available);
	uint64_t slot = code ? arch_plt_slot(code, LESSER(available, stub.end - stub.start), stub.start) : 0;
	FOR_EACH(pointer, pointers) {
		const struct symbol *ifunc = pointer->slot == slot ? binary_symbol_at(bin, pointer->resolver) : NULL;
		struct name name = { .raw = ifunc ? ifunc->name.raw : pointer->symbol };
		if (pointer->slot != slot || !name.raw)
			continue;
		char *text = text_format("%s@plt", name_plain(&name));
		name_release(&name);
		return text;
	}
	return text_format("(plt of %s)", path_base(bin->path));
}

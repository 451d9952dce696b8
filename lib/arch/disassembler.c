#include "arch/disassembler.h"

#include "base/library.h"
#include "base/text.h"

#include <capstone/capstone.h>

#if CS_API_MAJOR >= 6
static const cs_arch aarch64 = CS_ARCH_AARCH64;
#else
static const cs_arch aarch64 = CS_ARCH_ARM64;
#endif

struct disassembler {
	void *library;
	csh handle;
	cs_insn *decoded;
	__typeof__(&cs_disasm_iter) decode;
};

// Relocating capstone's tables takes a millisecond or two, so only a run that shows assembly loads it.
struct disassembler *disassembler_open(const char *architecture)
{
	bool is_x86 = text_equal(architecture, "x86-64");
	SCOPED(free) char *name = text_format("libcapstone.so.%d", CS_API_MAJOR);
	void *library = is_x86 || text_equal(architecture, "aarch64") ? library_open(name) : NULL;
	csh handle;
	if (!library ||
	    LIBRARY_FUNCTION(library, cs_open)(is_x86 ? CS_ARCH_X86 : aarch64,
					       is_x86 ? CS_MODE_64 : CS_MODE_LITTLE_ENDIAN, &handle) != CS_ERR_OK)
		return NULL;
	if (is_x86)
		LIBRARY_FUNCTION(library, cs_option)(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	struct disassembler *disassembler = NEW(struct disassembler);
	*disassembler = (struct disassembler){ library, handle, LIBRARY_FUNCTION(library, cs_malloc)(handle),
					       LIBRARY_FUNCTION(library, cs_disasm_iter) };
	return disassembler;
}

void disassembler_close(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	LIBRARY_FUNCTION(disassembler->library, cs_free)(disassembler->decoded, 1);
	LIBRARY_FUNCTION(disassembler->library, cs_close)(&disassembler->handle);
	free(disassembler);
}

char *disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size, uint64_t address)
{
	const uint8_t *rest = bytes;
	size_t left = size;
	// With bytes left over, capstone has taken the instruction for another.
	if (disassembler && disassembler->decode(disassembler->handle, &rest, &left, &address, disassembler->decoded) &&
	    !left) {
		const cs_insn *decoded = disassembler->decoded;
		return text_format("%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "", decoded->op_str);
	}
	char *text = NULL;
	for (size_t i = 0; i < size; i++)
		text_append(&text, "%s0x%02x", i ? "," : ".byte ", bytes[i]);
	return text;
}

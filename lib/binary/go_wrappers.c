#include "binary/go_wrappers.h"

#include "arch/arch.h"

#include <string.h>

enum { LONGEST_WRAPPER = 512 };

// The symbol table tells the two apart by a suffix. The runtime's own table does not.
static size_t length_without_abi(const char *name)
{
	const char *dot = strrchr(name, '.');
	return dot && (!strcmp(dot, ".abi0") || !strcmp(dot, ".abiinternal")) ? (size_t)(dot - name) : strlen(name);
}

struct symbol *binary_go_wrapped(struct binary *bin, const struct symbol *wrapper)
{
	struct span span = wrapper->span;
	const char *name = wrapper->name.raw;
	// The instances of a generic function share a name too.
	if (!bin->is_go || span.end - span.start > LONGEST_WRAPPER || strchr(name, '['))
		return NULL;
	struct insn insn;
	size_t available, length = length_without_abi(name);
	const uint8_t *code = binary_code(bin, span.start, &available);
	size_t size = code ? LESSER(available, span.end - span.start) : 0;
	for (size_t at = 0; at < size && arch_decode(code + at, size - at, span.start + at, &insn); at += insn.size) {
		if ((insn.flow != FLOW_CALL && insn.flow != FLOW_JUMP) || span_holds(span, insn.target))
			continue;
		struct symbol *callee = binary_symbol_at(bin, insn.target);
		if (callee && length_without_abi(callee->name.raw) == length && !memcmp(callee->name.raw, name, length))
			return callee;
	}
	return NULL;
}

#include "binary/hardening.h"

#include "arch/arch.h"
#include "base/text.h"

// Whether a symbol at `address` is called `name` and then `suffix`.
static bool is_named_at(const struct symbol *symbols, uint64_t address, const char *name, const char *suffix)
{
	for (size_t i = COUNT_UP_TO(symbols, address); i-- && symbols[i].span.start == address;)
		if (text_starts(symbols[i].name.raw, name) && text_equal(symbols[i].name.raw + strlen(name), suffix))
			return true;
	return false;
}

// The bytes before a function may hold the hash of its type, which callers read, or room for patching.
static bool is_prefix(const struct symbol *symbols, const struct symbol *symbol)
{
	const char *name = symbol->name.raw;
	if (*name != '_' || !(text_starts(name, "__cfi_") || text_starts(name, "__pfx_")))
		return false;
	size_t next = COUNT_UP_TO(symbols, symbol->span.start);
	return next < arrlenu(symbols) && is_named_at(symbols, symbols[next].span.start, name + strlen("__cfi_"), "");
}

// With clang's control-flow integrity, pointers lead to a table of jumps, which direct calls bypass. Either the jump
// is called `f.cfi_jt`, or it is called `f` and the body `f.cfi`. A landing pad may come before the jump.
static bool is_in_jump_table(const struct binary *bin, const struct symbol *symbols, const struct symbol *symbol)
{
	struct insn insn;
	size_t size;
	uint64_t start = symbol->span.start;
	const uint8_t *code = binary_code(bin, start, &size);
	if (text_ends(symbol->name.raw, ".cfi_jt") || text_starts(symbol->name.raw, "__typeid_"))
		return true;
	if (!arch_decode(code, size, start, &insn) ||
	    (insn.flow == FLOW_NEXT && !arch_decode(code + insn.size, size - insn.size, start + insn.size, &insn)))
		return false;
	return insn.flow == FLOW_JUMP && is_named_at(symbols, insn.target, symbol->name.raw, ".cfi");
}

void symbols_drop_hardening(const struct binary *bin, struct symbol *symbols)
{
	bool is_hardened = false, has_jump_table = false;
	FOR_EACH(symbol, symbols) {
		has_jump_table = has_jump_table || strstr(symbol->name.raw, ".cfi");
		is_hardened = is_hardened || has_jump_table || is_prefix(symbols, symbol);
	}
	if (!is_hardened)
		return;
	SCOPED(array_free) struct symbol *all = COPY_OF(symbols);
	size_t kept = 0;
	FOR_EACH(symbol, all)
		if (!is_prefix(all, symbol) && !(has_jump_table && is_in_jump_table(bin, all, symbol)))
			symbols[kept++] = *symbol;
	stbds_header(symbols)->length = kept;
}

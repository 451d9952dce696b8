// Control flow, and the instructions that need care.
#include "arch/aarch64/encoding.h"
#include "arch/stub.h"
#include "base/containers.h"

#include <asm/hwcap.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

// The forms that authenticate their target have the same operation.
static enum insn_flow register_flow(uint32_t word)
{
	switch (field(word, 21, 3)) {
	case 0:
		return FLOW_INDIRECT_JUMP;
	case 1:
		return FLOW_INDIRECT_CALL;
	case 2: // `ret x15` is a jump with a hint.
		return field(word, 5, 5) >= LINK ? FLOW_RETURN : FLOW_INDIRECT_JUMP;
	default:
		return FLOW_HALT;
	}
}

bool arch_decode(const uint8_t *code, size_t size, uint64_t address, struct insn *out)
{
	if (size < WORD || address % WORD)
		return false;
	uint32_t word = word_at(code);
	*out = (struct insn){ .address = address, .size = WORD, .padding = word == NOP || !word };
	memcpy(out->bytes, code, WORD);
	if ((word & 0x7c000000) == BRANCH) {
		out->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		out->target = address + signed_field(word, 0, 26) * WORD;
	} else if (is_flag_branch(word) || is_zero_branch(word) || is_bit_branch(word)) {
		out->flow = FLOW_BRANCH;
		out->target = address + signed_field(word, 5, is_bit_branch(word) ? 14 : 19) * WORD;
	} else if ((word & 0xfe000000) == 0xd6000000) {
		out->flow = register_flow(word);
	} else if ((word & 0xffe0001f) == SVC) {
		out->flow = FLOW_SYSCALL;
	} else if ((word & 0xffe0001f) == BRK || word >> 16 == 0) {
		out->flow = FLOW_HALT;
	}
	return true;
}

uint64_t arch_operand_address(const struct insn *insn)
{
	enum { PAGE_SHIFT = 12 };
	uint32_t word = word_at(insn->bytes);
	uint64_t distance = signed_field(word, 5, 19) * WORD;
	if (is_literal_load(word))
		return insn->address + distance;
	if (!is_address(word))
		return 0;
	distance += field(word, 29, 2);
	return word >> 31 ? ((insn->address >> PAGE_SHIFT) + distance) << PAGE_SHIFT : insn->address + distance;
}

// bti, paciasp and pacibsp. On a CPU without BTI they are like any other.
bool arch_is_landing_pad(const struct insn *insn)
{
	uint32_t word = word_at(insn->bytes);
	return ((word & 0xffffff3f) == 0xd503241f || (word & 0xffffffbf) == 0xd503233f) &&
	       getauxval(AT_HWCAP2) & HWCAP2_BTI;
}

// A trap or a stub between a load-exclusive and its store would make the store fail for ever.
int arch_site_shift(const uint8_t *code, size_t before, size_t after)
{
	enum { LONGEST_SEQUENCE = 16 * WORD };
	struct insn insn;
	for (size_t back = WORD; back <= LESSER(before, (size_t)LONGEST_SEQUENCE); back += WORD) {
		uint32_t word = word_at(code - back);
		bool is_exclusive = (word & 0x3fa00000) == 0x08000000 || (word & 0xbfa00000) == 0x88200000;
		if (is_exclusive && field(word, 22, 1))
			return -(int)back;
		if (is_exclusive || !arch_decode(code - back, WORD, 0, &insn) ||
		    (insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH))
			break;
	}
	return after > WORD && arch_decode(code, after, 0, &insn) && arch_is_landing_pad(&insn) ? WORD : 0;
}

// By a constant moved into x8, and an `svc` a little further on.
void arch_find_syscalls(const uint8_t *code, size_t size, uint64_t address, bool with_protection, uint64_t **found)
{
	enum { LOOK_BACK = 32 * WORD };
	for (size_t at = -address % WORD; at + WORD <= size; at += WORD) {
		for (size_t back = WORD; word_at(code + at) == SVC && back <= LESSER(at, (size_t)LOOK_BACK);
		     back += WORD) {
			uint32_t word = word_at(code + at - back), number = field(word, 5, 16);
			if ((word & 0x7fe0001f) != 0x52800008)
				continue;
			if (number == SYS_rt_sigprocmask || number == SYS_rt_sigaction ||
			    (with_protection && number == SYS_mprotect))
				arrput(*found, address + at);
			break;
		}
	}
}

enum jump_kind arch_jump_kind(const struct insn *insns, size_t count)
{
	(void)insns;
	(void)count;
	return JUMP_UNKNOWN;
}

// adrp x16, page; ldr x17, [x16, offset]
uint64_t arch_plt_slot(const uint8_t *code, size_t size, uint64_t address)
{
	struct insn insn;
	for (size_t at = 0; at + 2 * WORD <= size && arch_decode(code + at, WORD, address + at, &insn); at += WORD) {
		uint32_t load = word_at(code + at + WORD);
		if (is_address(word_at(insn.bytes)) && (load & 0xffc00000) == 0xf9400000)
			return arch_operand_address(&insn) + field(load, 10, 12) * sizeof(uint64_t);
	}
	return 0;
}

// What translation must know about an instruction, besides its length and its flow.
#include "arch/translate.h"
#include "rex2.h"

#include <asm/prctl.h>
#include <string.h>
#include <sys/syscall.h>

// One letter an opcode, sixteen a row.
//   w  replaces all status flags      .  reads none
//   g  depends on ModRM               r  may read some
static const char one_byte_flags[] = "wwwwwwrrwwwwwwrr"
				     "rrrrrrrrrrrrrrrr"
				     "wwwwwwrrwwwwwwrr"
				     "wwwwwwrrwwwwwwrr"
				     "rrrrrrrrrrrrrrrr"
				     "................"
				     "rr..rrrr....rrrr"
				     "rrrrrrrrrrrrrrrr"
				     "ggrgww......r.r."
				     "..........rrrrrr"
				     "......rrww..rrrr"
				     "................"
				     "ggrr....r.rrrrrr"
				     "ggggrrrrrrrrrrrr"
				     "rrrrrrrr..r.rrrr"
				     "rrrrrrggrrrrrrgg";

static const char two_byte_flags[] = "rrrrrrrrrrrrr.rr"
				     "................"
				     "rrrrrrrr......ww"
				     "rrrrrrrrrrrrrrrr"
				     "rrrrrrrrrrrrrrrr"
				     "................"
				     "................"
				     "........rrrr...."
				     "rrrrrrrrrrrrrrrr"
				     "rrrrrrrrrrrrrrrr"
				     "rrr...rrrrr...r."
				     "wwr.rr..wr......"
				     "ww.....r........"
				     "................"
				     "................"
				     "...............r";

static const uint8_t *opcode_of(const struct insn *insn)
{
	return insn->bytes + insn->opcode_at;
}

static unsigned extension_of(const struct insn *insn)
{
	return insn->bytes[insn->operand_at] >> 3 & 7;
}

static bool has_prefix(const struct insn *insn, uint8_t prefix)
{
	for (size_t i = 0; i < insn->opcode_at; i++)
		if (insn->bytes[i] == prefix)
			return true;
	return false;
}

// APX's map 4.
static bool is_integer_evex(const struct insn *insn)
{
	return *opcode_of(insn) == 0x62 && (opcode_of(insn)[1] & 7) == 4;
}

static char group_flags(const struct insn *insn)
{
	switch (*opcode_of(insn)) {
	case 0x80 ... 0x83:
		return "wwrrwwww"[extension_of(insn)];
	case 0xf6:
	case 0xf7:
		return "ww.w...."[extension_of(insn)];
	case 0xfe:
	case 0xff:
		return "..rrrr.r"[extension_of(insn)];
	default: // Shifts, which change nothing if their count is 0.
		return "..rr...."[extension_of(insn)];
	}
}

enum flags_use arch_flags_use(const struct insn *insn)
{
	const uint8_t *opcode = opcode_of(insn);
	const char *use = *opcode == 0x0f ? &two_byte_flags[opcode[1]] : &one_byte_flags[*opcode];
	int letter = *use == 'g' ? group_flags(insn) : *use;
	if (insn->flow == FLOW_BRANCH || letter == 'r' || is_integer_evex(insn))
		return FLAGS_MAY_BE_READ;
	return letter == 'w' ? FLAGS_REPLACED : FLAGS_UNUSED;
}

bool arch_is_repeated(const struct insn *insn)
{
	uint8_t opcode = *opcode_of(insn);
	bool is_string = (opcode >= 0xa4 && opcode <= 0xaf && (opcode & 0xfe) != 0xa8) || (opcode & 0xfc) == 0x6c;
	return is_string && (has_prefix(insn, 0xf2) || has_prefix(insn, 0xf3));
}

// For an instruction that has no address in a ModRM byte.
static bool stores_implicitly(const struct insn *insn)
{
	// The group of clzero, push %fs, VIA's PadLock, push %gs and maskmov
	static const uint8_t two_byte_writers[] = { 0x01, 0xa0, 0xa6, 0xa7, 0xa8, 0xf7 };
	const uint8_t *opcode = opcode_of(insn);
	switch (*opcode) {
	case 0x50 ... 0x57: // push
	case 0x68:
	case 0x6a:
	case 0x9c:
	case 0x6c: // ins
	case 0x6d:
	case 0xa2 ... 0xab: // mov to a fixed address, movs and stos
	case 0xc8:	    // enter
	case REX2:	    // push, among others
		return true;
	case 0xff:
		return extension_of(insn) == 6; // push
	case 0x62:
		return is_integer_evex(insn) && opcode[4] == 0xff; // push2
	case 0xc4:
	case 0xc5:
		return insn->operand_at && insn->bytes[insn->operand_at - 1] == 0xf7; // vmaskmovdqu
	case 0x0f:
		return memchr(two_byte_writers, opcode[1], sizeof two_byte_writers);
	default:
		return false;
	}
}

bool arch_may_store(const struct insn *insn)
{
	static const uint8_t other_readers[] = { 0x63, 0x84, 0x85, 0x8a, 0x8b, 0x8d }; // movslq, test, mov and lea
	const uint8_t *opcode = opcode_of(insn);
	if (!insn->operand_at || insn->bytes[insn->operand_at] >> 6 == 3)
		return stores_implicitly(insn);
	if (*opcode == 0x0f)
		return opcode[1] != 0x1f && (opcode[1] & 0xf6) != 0xb6;
	bool compares = *opcode >= 0x38 && *opcode <= 0x3b, loads = *opcode < 0x40 && *opcode & 2;
	bool compares_constant = *opcode >= 0x80 && *opcode <= 0x83 && extension_of(insn) == 7;
	return !compares && !loads && !compares_constant && !memchr(other_readers, *opcode, sizeof other_readers);
}

// That is r11, which only a system call uses without naming it. Each field has the low bits of a number, and a prefix
// the fourth.
bool arch_names_trace_pointer(const struct insn *insn)
{
	enum { LOW_BITS = 3, NUMBER = 11, EXTENDS_BASE = 1, EXTENDS_INDEX = 2, EXTENDS_REGISTER = 4 };
	const uint8_t *opcode = opcode_of(insn), *modrm = insn->bytes + insn->operand_at;
	bool is_long = *opcode == 0xc4 || *opcode == 0x62 || (*opcode == 0x8f && modrm > opcode + 1);
	unsigned extensions = is_long		? (uint8_t)~opcode[1] >> 5
			      : *opcode == 0xc5 ? (uint8_t)~opcode[1] >> 5 & EXTENDS_REGISTER
			      : *opcode == REX2 ? opcode[1]
			      : insn->opcode_at && (opcode[-1] & 0xf0) == 0x40 ? opcode[-1]
									       : 0;
	if (insn->flow == FLOW_SYSCALL ||
	    ((is_long || *opcode == 0xc5) && ((uint8_t)~opcode[1 + is_long] >> 3 & 15) == NUMBER))
		return true;
	if (!insn->operand_at)
		return extensions & EXTENDS_BASE && (opcode[*opcode == REX2 ? 2 : *opcode == 0x0f] & 7) == LOW_BITS;
	bool has_index = *modrm >> 6 != 3 && (*modrm & 7) == 4;
	return (extensions & EXTENDS_REGISTER && extension_of(insn) == LOW_BITS) ||
	       (extensions & EXTENDS_BASE && (modrm[has_index] & 7) == LOW_BITS) ||
	       (extensions & EXTENDS_INDEX && has_index && (modrm[1] >> 3 & 7) == LOW_BITS);
}

bool arch_uses_block_pointer(const struct insn *insn)
{
	const uint8_t *opcode = opcode_of(insn), modrm = insn->bytes[insn->operand_at];
	if (has_prefix(insn, 0x65))
		return true;
	bool is_escaped = *opcode == 0x0f || rex2_payload(insn) & REX2_MAP;
	opcode += *opcode == REX2 ? 2 : is_escaped;
	if (!is_escaped)
		return *opcode == 0x8e && extension_of(insn) == 5;
	if (*opcode == 0xae) // rdgsbase and wrgsbase
		return has_prefix(insn, 0xf3) && (modrm & 0xe8) == 0xc8;
	return *opcode == 0xa9 || *opcode == 0xb5;
}

bool arch_syscall_uses_block_pointer(const struct regs *regs)
{
	uint32_t code = (uint32_t)arch_syscall_argument(regs, 0);
	return arch_syscall_about_to_run(regs) == SYS_arch_prctl && (code == ARCH_SET_GS || code == ARCH_GET_GS);
}

uint64_t arch_next_thread_pointer(const struct regs *regs, bool is_at_syscall)
{
	bool sets = is_at_syscall && arch_syscall_about_to_run(regs) == SYS_arch_prctl &&
		    (uint32_t)arch_syscall_argument(regs, 0) == ARCH_SET_FS;
	return sets ? arch_syscall_argument(regs, 1) : regs->words[FS_BASE];
}

bool arch_is_translatable(const struct insn *insn)
{
	enum { MOST_PREFIXES = 6 };
	uint8_t opcode = opcode_of(insn)[*opcode_of(insn) == REX2 ? 2 : 0];
	bool is_indirect = insn->flow == FLOW_INDIRECT_JUMP || insn->flow == FLOW_INDIRECT_CALL;
	if (is_indirect && (opcode != 0xff || extension_of(insn) & 1 || insn->opcode_at > MOST_PREFIXES))
		return false; // Far, or jmpabs.
	bool is_wide = insn->opcode_at && (insn->bytes[insn->opcode_at - 1] & 0xf8) == 0x48;
	if ((is_indirect || insn->flow == FLOW_RETURN) && has_prefix(insn, 0x66) && !is_wide)
		return false;
	return !arch_uses_block_pointer(insn) && !(arch_is_repeated(insn) && has_prefix(insn, 0x67));
}

bool arch_can_translate(void)
{
	return true;
}

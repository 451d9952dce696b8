// Which general registers an instruction changes. Only the common ones are known well, and the rest may change any.
#include "arch/accesses.h"
#include "arch/x86_64/fields.h"
#include "rex2.h"

#include <string.h>

// One letter an opcode, sixteen a row.
//   r  ModRM's register      m  its other operand      b  both      o  the register in the opcode      a  rax and rdx
//   .  none                  g  it depends on more     ?  any
static const char one_byte_effects[] = "mmrraa??mmrraa??"
				       "mmrraa??mmrraa??"
				       "mmrraa??mmrraa??"
				       "mmrraa??......??"
				       "????????????????"
				       "gggggggggggggggg"
				       "???r????grgr????"
				       "................"
				       "gg?g..bbmmrr?r??"
				       "g???????aa??????"
				       "????????..??????"
				       "oooooooooooooooo"
				       "mm????gg????????"
				       "mmmm????........"
				       "????????g.?.????"
				       "??????gg??????mg";

//   v  as b, and the register that a vector prefix names; but vector registers are not told from general ones
static const char two_byte_effects[] = "?????????????.??"
				       "..............b."
				       "????????....rr.."
				       "????????????????"
				       "vvvvvvvvvvvvvvvv"
				       "r..............."
				       "................"
				       "........vv....m."
				       "................"
				       "vvvvvvvvvvmmmmmm"
				       "???.mm?????mmm?r"
				       "???m??rrr?mmrrrr"
				       "bb...r.?oooooooo"
				       ".......r........"
				       "................"
				       "...............?";

enum { ANY = UINT16_MAX, RAX_AND_RDX = 1 | 1 << 2 };

// Without REX, the numbers from 4 to 7 stand for the second bytes of the first four where an operand is a byte.
static unsigned bit_of(const struct fields *f, unsigned number)
{
	bool may_be_byte = f->map == MAP_ONE_BYTE
				   ? (f->opcode >= 0xb0 && f->opcode < 0xc0 ? f->opcode < 0xb8 : !(f->opcode & 1))
				   : f->opcode / 16 == 9 || f->opcode == 0xc0;
	return 1U << number % 16 | (may_be_byte && number < 8 ? 1U << number % 4 : 0);
}

static unsigned changed_by_letter(const struct insn *insn, const struct fields *f, int letter)
{
	unsigned named = bit_of(f, f->extension | f->register_high),
		 other = f->has_address ? 0 : bit_of(f, (f->modrm & 7) | f->base_high);
	const uint8_t *escape = insn->bytes + insn->opcode_at;
	switch (letter) {
	case '.':
		return 0;
	case 'r':
		return named;
	case 'm':
		return other;
	case 'b':
		return named | other;
	case 'v':
		return named | other |
		       (f->encoding == LEGACY ? 0 : 1U << ((uint8_t)~escape[*escape == 0xc5 ? 1 : 2] >> 3 & 15));
	case 'o':
		return bit_of(f, (f->opcode & 7) | f->base_high);
	case 'a':
		return RAX_AND_RDX;
	default:
		return ANY;
	}
}

static struct register_effect moving(unsigned number, int32_t distance, unsigned changed)
{
	return (struct register_effect){ (uint16_t)changed, (uint8_t)number, distance };
}

static struct register_effect changing(unsigned changed)
{
	return moving(0, 0, changed);
}

static struct register_effect immediate_effect(const struct insn *insn, const struct fields *f)
{
	enum { ADD = 0, SUB = 5, CMP = 7 };
	int32_t immediate = (int32_t)(int8_t)insn->bytes[insn->size - 1];
	if (f->opcode == 0x81 && f->wide)
		memcpy(&immediate, insn->bytes + insn->size - sizeof immediate, sizeof immediate);
	if (f->opcode != 0x80 && f->wide && !f->has_address && (f->extension == ADD || f->extension == SUB) &&
	    immediate != INT32_MIN)
		return moving((f->modrm & 7) | f->base_high, f->extension == ADD ? immediate : -immediate, 0);
	return changing(changed_by_letter(insn, f, f->extension == CMP ? '.' : 'm'));
}

static struct register_effect group_effect(const struct insn *insn, const struct fields *f)
{
	enum { WORD = sizeof(uint64_t) };
	if (f->opcode >= 0x80 && f->opcode <= 0x83)
		return immediate_effect(insn, f);
	switch (f->opcode) {
	case 0x50 ... 0x57: // push
	case 0x68:
	case 0x6a:
	case 0xe8: // call
		return f->operand16 ? changing(ANY) : moving(NUMBER_RSP, -WORD, 0);
	case 0x58 ... 0x5f: // pop
		return f->operand16 ? changing(ANY) : moving(NUMBER_RSP, WORD, 1U << ((f->opcode & 7) | f->base_high));
	case 0x90: // nop, or xchg with r8
		return changing(f->base_high ? ANY : 0);
	case 0xc6: // mov, or xbegin and xabort
	case 0xc7:
		return changing(changed_by_letter(insn, f, f->extension ? '?' : 'm'));
	case 0xf6:
	case 0xf7:
		return changing(changed_by_letter(insn, f, "..mmaaaa"[f->extension]));
	default:
		return changing(changed_by_letter(insn, f, f->extension < 2 ? 'm' : '?'));
	}
}

struct register_effect arch_register_effect(const struct insn *insn)
{
	struct fields f = fields_of(insn);
	bool is_string_compare = f.map == MAP_0F3A && (f.opcode & 0xfc) == 0x60; // It leaves an index in rcx.
	if (insn->bytes[insn->opcode_at] == REX2 || f.map > MAP_0F3A || is_string_compare ||
	    (f.map == MAP_ONE_BYTE && f.encoding != LEGACY))
		return changing(ANY);
	if (f.map == MAP_ONE_BYTE && one_byte_effects[f.opcode] == 'g')
		return group_effect(insn, &f);
	int letter = f.map == MAP_ONE_BYTE ? one_byte_effects[f.opcode]
		     : f.map == MAP_0F	   ? two_byte_effects[f.opcode]
					   : 'v';
	if (f.map == MAP_ONE_BYTE && f.opcode == 0xdf && f.modrm == 0xe0) // fnstsw
		letter = 'a';
	if (f.map == MAP_0F38 && f.opcode >= 0xd8 && f.opcode <= 0xef && f.prefix == PREFIX_F3) // Key Locker
		letter = '?';
	return changing(changed_by_letter(insn, &f, letter));
}

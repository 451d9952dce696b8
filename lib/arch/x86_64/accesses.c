#include "arch/accesses.h"

#include "arch/translate.h"
#include "arch/x86_64/fields.h"

#include <ctype.h>
#include <string.h>

// The memory operand of ModRM: one letter an opcode, sixteen a row. A capital is written without being read.
//   b w d q t o y z  1, 2, 4, 8, 10, 16, 32 and 64 bytes      v  2, 4 or 8, by the operand size      s  4, or 8 with W
//   x h f e  a vector, and a half, a fourth and an eighth     c  half a vector, or all with W        n  28 bytes
//   p  2, or 8 with W: a mask                                 k  1, or 4 with W: a mask              r  108 bytes
//   a  the state of the vector registers                      l  that of SSE alone                   u  8, or 16 with W
//   g  a gather or a scatter                                  i  a vector whose elements are packed in memory
//   .  no access                                              ?  it depends on more than the opcode
static const char one_byte_operands[] = "bvbv....bvbv...."
					"bvbv....bvbv...."
					"bvbv....bvbv...."
					"bvbv....bvbv...."
					"................"
					"................"
					"...d.....v.v...."
					"................"
					"bv.vbvbvBVbvW.wQ"
					"................"
					"................"
					"................"
					"bv....BV........"
					"bvbv....????????"
					"................"
					"......bv......b?";

// By opcode from 0xd8, and then by ModRM's extension.
static const char x87_operands[] = "dddddddd"
				   "d.DDnwNW"
				   "dddddddd"
				   "dDDD.t.T"
				   "qqqqqqqq"
				   "qQQQr.RW"
				   "wwwwwwww"
				   "wWWWtqTQ";

// These have four columns: for no prefix, 0x66, 0xf3 and 0xf2.
static const char map_0f_operands[] = "?.ww............ ?.ww............ ?.ww............ ?.ww............ "
				      "xXqQxxqQ........ xXqQxxqQ........ dDx...x......... qQ?............. "
				      "........xXqXqqdd ........xXqXxxqq ..........sDdd.. ..........sQqq.. "
				      "................ ................ ................ ................ "
				      "vvvvvvvvvvvvvvvv vvvvvvvvvvvvvvvv vvvvvvvvvvvvvvvv vvvvvvvvvvvvvvvv "
				      ".xxxxxxxxxhxxxxx .x..xxxxxxxxxxxx .ddd....dddxdddd .q......qqq.qqqq "
				      "dddqqqqqqqqq..sq xxxxxxxxxxxxxxsx ...............x ...............x "
				      "q...qqq.xx....SQ xxxxxxx.ccccxxSX x.......ddcs..qX x.......qqxsxx.X "
				      "................ ................ ................ ................ "
				      "??BBBBBBBBBBBBBB ??BBBBBBBBBBBBBB BBBBBBBBBBBBBBBB BBBBBBBBBBBBBBBB "
				      "...vvv.....vvv?v ...vvv.....vvv.v ...vvv.....vvv.v ...vvv.....vvv.v "
				      "bv.v..bw..vvvvbw bv.v..bw..vvvvbw bv.v..bwv.vvvvbw bv.v..bw..vvvvbw "
				      "bvxSw.x?........ bvx.w.x?........ bvd....?........ bvq....?........ "
				      ".qqqqq..qqqqqqqq xoooxxQ.xxxxxxxx ................ x............... "
				      "qqqqqq.Qqqqqqqqq xooxxxxXxxxxxxxx ......?......... ......x......... "
				      ".qqqqqq.qqqqqqq. .oooxxx.xxxxxxx. ................ x............... ";

static const char map_0f38_operands[] = "qqqqqqqqqqqq.... xxxxxxxxxxxxxxxx ................ ................ "
					"............qqq. xxxhxxxxdqoyxxxx HFEHFH.......... ................ "
					"................ hfehfhxxxxxxx?XX HFEHFHxx........ ................ "
					"................ hfehfhxxxxxxxxxx HFEHFH.......... ................ "
					".........z...... xxxsxxxx.Z.zxsxs ...........Z.... ...........z.... "
					"xx.............. xxxxxx..dqoy.... xxx............. xxoo............ "
					"................ ..iIxxx......... ................ ........x....... "
					"................ xxxx.xxxbw...xxx ..x............. ..x............. "
					"................ ...x....iiIIxxXx ................ ................ "
					"................ gggg..xxxsxsxsxs ................ ..........oo.... "
					"................ GGGG..xxxsxsxsxs ................ ..........oo.... "
					"x............... xw..xxxxxsxsxsxs xw.............. x............... "
					"........xxxxxx.. ....x...x.xsxs.x ................ ................ "
					"..xx......x..... ..xx......xxxxxx ..xx......x..... ..........x..... "
					"................ ssssssssssssssss ................ ................ "
					"vVss.sSs.S...... vV...Sssz....... .....sssz....... bv...sssz....... ";

// Half precision.
static const char map_5_operands[] = "................ ................ ................ ................ "
				     ".............d.. .............x.. wW.............. ................ "
				     "..............ww ................ ..........s.ww.. ................ "
				     "................ ................ ................ ................ "
				     "................ ................ ................ ................ "
				     ".x......xxfxxxxx ..........xh.... .w......wwwhwwww ..........q..... "
				     "................ ..............w. ................ ................ "
				     "........hh..xx.. ........ffffxxW. ........ww.s.x.. ..........x..x.. ";

static const char map_0f3a_operands[] = "xxxxxxx.xxdqxxxx"
					"....BWSDoOyY.Hxx"
					"bdsx.xxs........"
					"........oOyY..xx"
					"xxxxx.x.xxxxx..."
					"xs..xsxs....xxxx"
					"xxxx..xsxxdqxxdq"
					"xxxx....xxdqxxdq"
					"................"
					"................"
					"................"
					"................"
					"..x.........x.xx"
					"..............xx"
					"................"
					"s...............";

static int in_columns(const char *table, const struct fields *f)
{
	enum { COLUMN = 17, ROW = 4 * COLUMN };
	return table[f->opcode / 16 * ROW + f->prefix * COLUMN + f->opcode % 16];
}

static int one_byte_operand(const struct fields *f)
{
	int letter = (uint8_t)one_byte_operands[f->opcode];
	if (letter == '?')
		return f->opcode == 0xff ? "vvq.q.q."[f->extension] : x87_operands[f->opcode % 8 * 8 + f->extension];
	return letter;
}

static int map_0f_operand(const struct fields *f)
{
	int letter = in_columns(map_0f_operands, f);
	if (letter != '?')
		return letter;
	switch (f->opcode) {
	case 0x00:
		return "WWwwww.."[f->extension];
	case 0x12: // movddup
		return f->vector_size == 16 ? 'q' : 'x';
	case 0x90: // seto and setno, or kmov
	case 0x91:
		return f->encoding == LEGACY ? 'B' : (f->prefix == PREFIX_66 ? "kK" : "pP")[f->opcode & 1];
	case 0xae:
		return "LldDAaA."[f->extension];
	case 0xc7:
		return ".u..A..."[f->extension];
	default: // cvtdq2pd
		return f->encoding == EVEX ? 'c' : 'h';
	}
}

static int map_0f3a_operand(const struct fields *f)
{
	int letter = (uint8_t)map_0f3a_operands[f->opcode];
	if (f->encoding == EVEX && f->prefix != PREFIX_66 && f->opcode != 0xf0) // Half precision.
		return letter == 'x' && f->prefix == PREFIX_NONE ? 'x' : 'w';
	return f->opcode == 0x0f && f->prefix == PREFIX_NONE ? 'q' : letter;
}

// In this map an odd opcode is the scalar form of the one before it, with few exceptions.
static int map_6_operand(const struct fields *f)
{
	if (f->opcode == 0x13)
		return f->prefix == PREFIX_66 ? 'h' : 'w';
	if (f->prefix != PREFIX_66)
		return f->opcode & 1 ? 'd' : 'x';
	return f->opcode & 1 && f->opcode % 16 != 7 ? 'w' : 'x';
}

static int operand_letter(const struct fields *f)
{
	int letter;
	switch (f->map) {
	case MAP_ONE_BYTE:
		return one_byte_operand(f);
	case MAP_0F:
		return map_0f_operand(f);
	case MAP_0F38:
		letter = in_columns(map_0f38_operands, f);
		return letter != '?' ? letter : f->encoding == EVEX ? 's' : 'x';
	case MAP_0F3A:
		return map_0f3a_operand(f);
	case MAP_APX: // The arithmetic of the first map keeps its opcodes, and the rest nearly all take whole operands.
		return one_byte_operands[f->opcode] == 'b' && f->opcode != 0x88 ? 'b' : 'v';
	case MAP_5:
		return f->opcode < 0x80 ? in_columns(map_5_operands, f) : '.';
	case MAP_6:
		return map_6_operand(f);
	default: // AMD's XOP
		return 'x';
	}
}

static unsigned size_of(int letter, const struct fields *f)
{
	// How much xsave writes depends on the CPU, so this is the size with AVX.
	static const uint16_t fixed['z' + 1] = {
		['b'] = 1,  ['w'] = 2,	['d'] = 4,  ['q'] = 8,	 ['t'] = 10,  ['o'] = 16,
		['n'] = 28, ['y'] = 32, ['z'] = 64, ['r'] = 108, ['l'] = 512, ['a'] = 832
	};
	switch (letter) {
	case 'v':
		return f->wide ? 8 : f->operand16 ? 2 : 4;
	case 's':
	case 'g':
		return f->wide ? 8 : 4;
	case 'p':
		return f->wide ? 8 : 2;
	case 'k':
		return f->wide ? 4 : 1;
	case 'u':
		return f->wide ? 16 : 8;
	case 'x':
	case 'i':
		return f->vector_size;
	case 'c':
		return f->wide ? f->vector_size : f->vector_size / 2;
	case 'h':
		return f->vector_size / 2;
	case 'f':
		return f->vector_size / 4;
	case 'e':
		return f->vector_size / 8;
	default:
		return fixed[letter];
	}
}

static bool has_half_elements(const struct fields *f)
{
	if (f->map == MAP_5) // But for the conversions to them.
		return f->opcode != 0x1d && !(f->opcode == 0x5b && f->prefix == PREFIX_NONE) &&
		       !(f->opcode == 0x7a && f->prefix == PREFIX_F2);
	return (f->map == MAP_6 && f->prefix == PREFIX_66) || (f->map == MAP_0F3A && f->prefix == PREFIX_NONE);
}

// EVEX counts a displacement of one byte in units of the access.
static unsigned displacement_unit(int letter, const struct fields *f, unsigned size)
{
	if (f->encoding != EVEX || f->map == MAP_APX)
		return 1;
	return letter == 'i' ? (f->opcode < 0x80 ? 1U : 4U) << f->wide : size;
}

static void read_address(const struct insn *insn, const struct fields *f, unsigned unit, struct access *out)
{
	const uint8_t *at = insn->bytes + insn->operand_at + 1;
	unsigned mode = f->modrm >> 6, base = f->modrm & 7;
	if (base == NUMBER_RSP) {
		unsigned sib = *at++, index = (sib >> 3 & 7) | f->index_high;
		base = sib & 7;
		if (index != NUMBER_RSP || out->lanes) {
			out->index = (uint8_t)index;
			out->shift = (uint8_t)(sib >> 6);
		}
	}
	if (mode || base != NUMBER_RBP)
		out->base = (uint8_t)(base | f->base_high);
	if (mode == 1) {
		out->displacement = (int8_t)*at * (int64_t)unit;
	} else if (mode == 2 || base == NUMBER_RBP) {
		int32_t displacement;
		memcpy(&displacement, at, sizeof displacement);
		out->displacement = displacement + (insn->relative_at ? (int64_t)(insn->address + insn->size) : 0);
	}
}

static struct access access_at(unsigned base, int64_t displacement, unsigned size, bool is_store)
{
	return (struct access){ .displacement = displacement,
				.size = (uint16_t)size,
				.base = (uint8_t)base,
				.index = ACCESS_NO_REGISTER,
				.is_store = is_store };
}

// One that prefixes apply to.
static struct access data_at(const struct fields *f, unsigned base, unsigned size, bool is_store)
{
	struct access access = access_at(base, 0, size, is_store);
	access.is_thread_local = f->fs;
	access.is_narrow = f->address32;
	return access;
}

static size_t explicit_access(const struct insn *insn, const struct fields *f, struct access *out)
{
	int written = f->has_address ? operand_letter(f) : '.', letter = tolower(written);
	if (letter == '.')
		return 0;
	unsigned size = !f->broadcasts ? size_of(letter, f) : f->wide ? 8 : has_half_elements(f) ? 2 : 4;
	*out = data_at(f, ACCESS_NO_REGISTER, size, letter != written);
	if (letter == 'g') {
		out->index_size = f->opcode & 1 ? 8 : 4;
		out->lanes = (uint8_t)(f->vector_size / GREATER(size, (unsigned)out->index_size));
		out->mask = (uint8_t)f->mask;
		out->mask_is_vector = f->encoding == VEX;
	}
	read_address(insn, f, displacement_unit(letter, f, size), out);
	if (out->lanes && f->encoding == EVEX)
		out->index = (out->index & 15) | (insn->bytes[insn->opcode_at + 3] & 8 ? 0 : 16);
	return 1;
}

static size_t string_accesses(const struct fields *f, struct access *out)
{
	unsigned size = size_of(f->opcode & 1 ? 'v' : 'b', f), operation = f->opcode & 0xfe;
	struct access source = data_at(f, NUMBER_RSI, size, false);
	struct access destination = data_at(f, NUMBER_RDI, size, operation == 0xa4 || operation == 0xaa);
	destination.is_thread_local = false;
	out[0] = operation == 0xa4 || operation == 0xac ? source : destination;
	out[1] = operation == 0xa4 ? destination : source;
	return operation <= 0xa6 ? 2 : 1;
}

static size_t one_byte_accesses(const struct insn *insn, const struct fields *f, struct access *out)
{
	unsigned slot = f->operand16 && !f->wide && !insn_is_branch(insn) ? 2 : 8;
	struct access push = access_at(NUMBER_RSP, -(int64_t)slot, slot, true),
		      pop = access_at(NUMBER_RSP, 0, slot, false);
	switch (f->opcode) {
	case 0x50 ... 0x57:
	case 0x68:
	case 0x6a:
	case 0x9c:
	case 0xc8: // enter
	case 0xe8:
		*out = push;
		return 1;
	case 0x58 ... 0x5f:
	case 0x9d:
	case 0xc2:
	case 0xc3:
		*out = pop;
		return 1;
	case 0xc9: // leave
		*out = access_at(NUMBER_RBP, 0, slot, false);
		return 1;
	case 0x8f: // pop, which finds its operand after it has moved the stack pointer
		*out = pop;
		if (!explicit_access(insn, f, &out[1]))
			return 1;
		out[1].size = (uint16_t)slot;
		out[1].displacement += out[1].base == NUMBER_RSP ? slot : 0;
		return 2;
	case 0xa0 ... 0xa3:
		*out = data_at(f, ACCESS_NO_REGISTER, size_of(f->opcode & 1 ? 'v' : 'b', f), f->opcode & 2);
		memcpy(&out->displacement, insn->bytes + insn->size - (f->address32 ? 4 : 8), f->address32 ? 4 : 8);
		return 1;
	case 0xa4 ... 0xa7:
	case 0xaa ... 0xaf:
		return string_accesses(f, out);
	case 0xd7: // xlat, taken to read the start of its table
		*out = data_at(f, NUMBER_RBX, 1, false);
		return 1;
	default:
		break;
	}
	size_t count = explicit_access(insn, f, out);
	if (f->opcode != 0xff || (f->extension != 2 && f->extension != 6))
		return count;
	out->size = (uint16_t)slot;
	out[count] = push;
	return count + 1;
}

size_t arch_accesses(const struct insn *insn, struct access out[MAX_ACCESSES])
{
	struct fields f = fields_of(insn);
	if (f.map == MAP_ONE_BYTE)
		return one_byte_accesses(insn, &f, out);
	if (f.map == MAP_0F && f.opcode == 0xf7) // maskmov
		*out = data_at(&f, NUMBER_RDI, f.prefix == PREFIX_66 ? 16 : 8, true);
	else if (f.map == MAP_APX && f.opcode == 0xff && f.extension == 6) // push2
		*out = access_at(NUMBER_RSP, -16, 16, true);
	else if (f.map == MAP_APX && f.opcode == 0x8f) // pop2
		*out = access_at(NUMBER_RSP, 0, 16, false);
	else
		return explicit_access(insn, &f, out);
	return 1;
}

static enum slowness x87_slowness(const struct fields *f)
{
	// From f2xm1 to fcos: m is microcoded, and d is the square root.
	static const char functions[] = "mmmm.m..mmdm.mmm";
	if (f->opcode == 0xd9 && f->modrm >= 0xf0)
		return functions[f->modrm % 16] == 'm'	 ? SLOW_MICROCODE
		       : functions[f->modrm % 16] == 'd' ? SLOW_DIVISION
							 : SLOW_NOT;
	return f->opcode % 2 == 0 && f->extension >= 6 ? SLOW_DIVISION : SLOW_NOT;
}

static enum slowness map_0f_slowness(const struct fields *f)
{
	switch (f->opcode) {
	case 0x51:
	case 0x5e:
		return SLOW_DIVISION;
	case 0x01: // rdtscp
		return f->modrm == 0xf9 ? SLOW_MICROCODE : SLOW_NOT;
	case 0x31: // rdtsc
	case 0xa2: // cpuid
		return SLOW_MICROCODE;
	case 0xae: // Saving and restoring registers, and mfence.
		if (f->prefix != PREFIX_NONE)
			return SLOW_NOT;
		if (f->has_address)
			return tolower(map_0f_operand(f)) == 'd' || f->extension == 7 ? SLOW_NOT : SLOW_MICROCODE;
		return f->extension == 6 ? SLOW_ATOMIC : SLOW_NOT;
	case 0xc7: // xsavec, rdrand and rdseed
		return (f->has_address ? f->extension == 4 : f->prefix != PREFIX_F3) ? SLOW_MICROCODE : SLOW_NOT;
	default:
		return SLOW_NOT;
	}
}

enum slowness arch_slowness(const struct insn *insn)
{
	struct fields f = fields_of(insn);
	if (insn->flow == FLOW_SYSCALL)
		return SLOW_SYSCALL;
	if (arch_is_repeated(insn))
		return (f.opcode & 0xfe) == 0xa4 || (f.opcode & 0xfe) == 0xaa ? SLOW_BULK_STRING : SLOW_STRING;
	if (f.locked || (f.map == MAP_ONE_BYTE && (f.opcode & 0xfe) == 0x86 && f.has_address))
		return SLOW_ATOMIC;
	if (f.map == MAP_0F || f.map == MAP_5)
		return map_0f_slowness(&f);
	if ((f.map == MAP_ONE_BYTE || f.map == MAP_APX) && (f.opcode & 0xfe) == 0xf6)
		return f.extension >= 6 ? SLOW_DIVISION : SLOW_NOT;
	if (f.map == MAP_ONE_BYTE && (f.opcode & 0xf8) == 0xd8)
		return x87_slowness(&f);
	bool is_pause = f.map == MAP_ONE_BYTE && f.opcode == 0x90 && f.prefix == PREFIX_F3;
	return is_pause ? SLOW_MICROCODE : SLOW_NOT;
}

// Length, control flow and rip-relative field of an instruction. This is not left to capstone, whose version 4 cannot
// decode AVX-512 and the CET instructions, and whose tables take longer to load than a small program takes to run.
#include "arch/arch.h"
#include "rex2.h"

#include <string.h>

// One letter an opcode, sixteen a row.
//   .  nothing follows      m  ModRM               b  imm8           B  ModRM, imm8
//   z  imm16 or imm32       Z  ModRM, imm16/32     w  imm16          e  imm16, imm8
//   q  imm16, 32 or 64      o  absolute address    d  rel32          t  ModRM, and an immediate for TEST
//   p  prefix               r  ModRM that names registers, whatever its mode
//   x  invalid, or an escape that is handled apart
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzpxmmmmbzpx"
				     "mmmmbzpxmmmmbzpx"
				     "pppppppppppppppp"
				     "................"
				     "xxxmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm"
				     "..........x....."
				     "oooo....bz......"
				     "bbbbbbbbqqqqqqqq"
				     "BBw.xxBZe.w..bx."
				     "mmmmxxx.mmmmmmmm"
				     "bbbbbbbbddxb...."
				     "p.pp..tt......mm";

static const char two_byte_forms[] = "mmmmx.....x.xm.B"
				     "mmmmmmmmmmmmmmmm"
				     "rrrrxxxxmmmmmmmm"
				     "......x.xxxxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmxxmmmm"
				     "dddddddddddddddd"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmmm...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

enum { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A, MAP_APX, MAP_MSR = 7 };

struct decoder {
	uint8_t bytes[2 *
		      INSN_MAX_SIZE]; // Zero-filled, so that decoding may run past the end and be judged afterwards.
	size_t at;
	bool operand16, address32, wide, vector, rep, repne, rex_b, rex2;
	unsigned map;
	uint8_t opcode, modrm;
};

static void read_prefixes(struct decoder *d)
{
	for (; d->at < INSN_MAX_SIZE && one_byte_forms[d->bytes[d->at]] == 'p'; d->at++) {
		uint8_t prefix = d->bytes[d->at];
		bool rex = (prefix & 0xf0) == 0x40; // It counts only as the last prefix.
		d->wide = rex && (prefix & 8);
		d->rex_b = rex && (prefix & 1);
		d->operand16 |= prefix == 0x66;
		d->address32 |= prefix == 0x67;
		d->rep |= prefix == 0xf3;
		d->repne |= prefix == 0xf2;
	}
}

// APX gives integer instructions an EVEX form, in which all have ModRM, and keep their immediates.
static char apx_form(struct decoder *d, uint8_t sizes)
{
	d->wide = sizes & 0x80;
	d->operand16 = (sizes & 3) == 1;
	if (d->opcode == 0x24 || d->opcode == 0x2c) // shld and shrd
		return 'B';
	char legacy = one_byte_forms[d->opcode];
	return strchr("BZt", legacy) ? legacy : 'm';
}

// APX's REX2 prefix, which stands in for the 0x0f escape too.
static char read_rex2_opcode(struct decoder *d)
{
	uint8_t payload = d->bytes[d->at++];
	d->rex2 = true;
	d->wide = payload & REX2_W;
	d->rex_b = payload & REX2_BASE;
	d->map = payload & REX2_MAP ? MAP_0F : MAP_ONE_BYTE;
	d->opcode = d->bytes[d->at++];
	unsigned row = d->opcode >> 4;
	if (d->map == MAP_0F)
		return row == 3 || row == 8 ? 'x' : two_byte_forms[d->opcode];
	if (d->opcode == JMPABS && !d->wide && !d->address32)
		return 'o';
	return row == 7 || row == 0xa || row == 0xe ? 'x' : one_byte_forms[d->opcode];
}

// VEX, EVEX and XOP: the map decides nearly everything.
static char read_vector_opcode(struct decoder *d, uint8_t escape)
{
	uint8_t first = d->bytes[d->at], second = d->bytes[d->at + 1];
	d->vector = true;
	d->map = escape == 0xc5 ? MAP_0F : first & (escape == 0x62 ? 7U : 31U);
	d->at += escape == 0xc5 ? 1 : escape == 0x62 ? 3 : 2;
	d->opcode = d->bytes[d->at++];
	if (escape == 0x8f)
		return d->map <= 10 ? "BmZ"[d->map - 8] : 'x';
	if (d->map == MAP_0F)
		return d->opcode == 0x77 ? '.' : two_byte_forms[d->opcode] == 'B' ? 'B' : 'm';
	if (d->map == MAP_0F3A)
		return 'B';
	if (d->map == MAP_APX && escape == 0x62)
		return apx_form(d, second);
	if (d->map == MAP_MSR)
		return d->opcode == 0xf6 || d->opcode == 0xf8 ? 'Z' : 'x';
	return d->map == MAP_0F38 || d->map == 5 || (escape == 0x62 && d->map == 6) ? 'm' : 'x';
}

static char read_opcode(struct decoder *d)
{
	uint8_t byte = d->opcode = d->bytes[d->at++];
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62 || (byte == 0x8f && (d->bytes[d->at] & 31) >= 8))
		return read_vector_opcode(d, byte);
	if (byte == REX2)
		return read_rex2_opcode(d);
	if (byte != 0x0f)
		return one_byte_forms[byte];
	byte = d->opcode = d->bytes[d->at++];
	d->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
	if (d->map == MAP_0F)
		return two_byte_forms[byte];
	d->opcode = d->bytes[d->at++];
	return d->map == MAP_0F38 ? 'm' : 'B';
}

static void read_modrm(struct decoder *d, char form, struct insn *out)
{
	out->operand_at = (uint8_t)d->at;
	d->modrm = d->bytes[d->at++];
	unsigned mode = d->modrm >> 6, base = d->modrm & 7;
	if (mode == 3 || form == 'r')
		return;
	if (mode == 0 && base == 5)
		out->relative_at = (uint8_t)d->at;
	if (base == 4)
		base = d->bytes[d->at++] & 7;
	d->at += mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
}

static size_t immediate_size(const struct decoder *d, char form)
{
	size_t full = d->operand16 && !d->wide ? 2 : 4;
	if (d->map == MAP_0F && d->opcode == 0x78 && !d->vector && (d->operand16 || d->repne))
		return 2; // extrq and insertq
	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return full;
	case 'q':
		return d->wide ? 8 : full;
	case 'o':
		return d->address32 ? 4 : 8;
	case 't':
		return (d->modrm >> 3 & 7) > 1 ? 0 : d->opcode == 0xf6 ? 1 : full;
	default:
		return 0;
	}
}

static enum insn_flow one_byte_flow(const struct decoder *d)
{
	unsigned extension = d->modrm >> 3 & 7;
	switch (d->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return FLOW_BRANCH;
	case 0xc7:
		return d->modrm == 0xf8 ? FLOW_BRANCH : FLOW_NEXT; // xbegin
	case 0xe8:
		return FLOW_CALL;
	case 0xe9:
	case 0xeb:
		return FLOW_JUMP;
	case 0xc2:
	case 0xc3:
		return FLOW_RETURN;
	case 0xca:
	case 0xcb:
	case 0xcf:
		return FLOW_INDIRECT_JUMP;
	case JMPABS: // Its target does not move with the file.
		return d->rex2 ? FLOW_INDIRECT_JUMP : FLOW_NEXT;
	case 0xf4:
		return FLOW_HALT;
	case 0xff:
		if (extension == 2 || extension == 3)
			return FLOW_INDIRECT_CALL;
		return extension == 4 || extension == 5 ? FLOW_INDIRECT_JUMP : FLOW_NEXT;
	default:
		return FLOW_NEXT;
	}
}

static enum insn_flow flow_of(const struct decoder *d)
{
	if (d->vector || d->map > MAP_0F)
		return FLOW_NEXT;
	if (d->map == MAP_ONE_BYTE)
		return one_byte_flow(d);
	if ((d->opcode & 0xf0) == 0x80)
		return FLOW_BRANCH;
	if (d->opcode == 0x05)
		return FLOW_SYSCALL;
	if (d->opcode == 0x01 && d->modrm == 0xec && d->rep)
		return FLOW_INDIRECT_JUMP; // uiret
	return d->opcode == 0x0b || d->opcode == 0xb9 || d->opcode == 0xff ? FLOW_HALT : FLOW_NEXT;
}

static bool is_padding(const struct decoder *d)
{
	if (d->map == MAP_ONE_BYTE)
		return (d->opcode == 0x90 && !d->rex_b && !d->rep) || d->opcode == 0xcc; // With rep, it is pause.
	return d->map == MAP_0F && d->opcode == 0x1f;
}

static int64_t distance_at(const uint8_t *bytes, size_t size)
{
	int32_t field;
	memcpy(&field, bytes, sizeof field);
	return size == 1 ? (int8_t)field : size == 2 ? (int16_t)field : field;
}

// Those after its end are 0.
static void copy_bytes(struct insn *out, const uint8_t *bytes)
{
	static const uint8_t masks[2 * INSN_MAX_SIZE] = { [0 ... INSN_MAX_SIZE - 1] = UINT8_MAX };
	for (size_t at = 0; at < sizeof(uint64_t); at += INSN_MAX_SIZE - sizeof(uint64_t)) {
		uint64_t word, mask;
		memcpy(&word, bytes + at, sizeof word);
		memcpy(&mask, masks + INSN_MAX_SIZE - out->size + at, sizeof mask);
		word &= mask;
		memcpy(out->bytes + at, &word, sizeof word);
	}
}

bool arch_decode(const uint8_t *code, size_t size, uint64_t address, struct insn *out)
{
	struct decoder d = { 0 };
	size = LESSER(size, INSN_MAX_SIZE);
	// Copies of a constant size need no call, and translation decodes much.
	if (size == INSN_MAX_SIZE)
		memcpy(d.bytes, code, INSN_MAX_SIZE);
	else
		memcpy(d.bytes, code, size);
	*out = (struct insn){ .address = address };
	read_prefixes(&d);
	out->opcode_at = (uint8_t)d.at;
	char form = read_opcode(&d);
	if (form == 'x' || form == 'p')
		return false;
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't' || form == 'r')
		read_modrm(&d, form, out);
	size_t immediate = immediate_size(&d, form);
	if (d.at + immediate > size)
		return false;
	out->size = (uint8_t)(d.at + immediate);
	copy_bytes(out, size == INSN_MAX_SIZE ? code : d.bytes);
	out->flow = flow_of(&d);
	// REX2 adds nothing to these, so no compiler writes it, and the code that moves them does not expect it.
	if (d.rex2 && (out->flow == FLOW_BRANCH || out->flow == FLOW_RETURN || out->flow == FLOW_SYSCALL))
		return false;
	out->padding = !d.vector && is_padding(&d);
	if (out->flow == FLOW_JUMP || out->flow == FLOW_BRANCH || out->flow == FLOW_CALL)
		out->target = address + out->size + (uint64_t)distance_at(d.bytes + d.at, immediate);
	return true;
}

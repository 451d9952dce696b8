#include "arch/x86_64/fields.h"

#include "base/memory.h"
#include "rex2.h"

static void read_prefixes(const struct insn *insn, struct fields *f)
{
	for (size_t i = 0; i < insn->opcode_at; i++) {
		uint8_t byte = insn->bytes[i], rex = (byte & 0xf0) == 0x40 ? byte : 0;
		f->wide = rex & 8;
		f->index_high = rex & 2 ? 8 : 0;
		f->base_high = rex & 1 ? 8 : 0;
		f->register_high = rex & 4 ? 8 : 0;
		f->operand16 |= byte == 0x66;
		f->address32 |= byte == 0x67;
		f->locked |= byte == 0xf0;
		f->fs |= byte == 0x64;
		if (byte == 0xf2 || byte == 0xf3)
			f->prefix = byte == 0xf3 ? PREFIX_F3 : PREFIX_F2;
	}
	if (f->operand16 && f->prefix == PREFIX_NONE)
		f->prefix = PREFIX_66;
}

static void read_vector_prefix(const uint8_t *at, struct fields *f)
{
	bool is_short = *at == 0xc5;
	unsigned first = is_short ? 0xe1 : at[1], second = is_short ? at[1] & 0x7fU : at[2];
	f->encoding = *at == 0x62 ? EVEX : VEX;
	f->map = first & (f->encoding == EVEX ? 7 : 31);
	f->prefix = second & 3;
	f->wide = second & 0x80;
	f->index_high = first & 0x40 ? 0 : 8;
	f->base_high = first & 0x20 ? 0 : 8;
	f->register_high = at[1] & 0x80 ? 0 : 8;
	f->vector_size = second & 4 ? 32 : 16;
	f->mask = ~second >> 3 & 15;
	f->opcode = at[is_short ? 2 : f->encoding == VEX ? 3 : 4];
	if (f->encoding == VEX)
		return;
	f->base_high |= first & 8 ? 16 : 0;
	f->index_high |= second & 4 ? 0 : 16;
	f->vector_size = 16U << LESSER(at[3] >> 5 & 3, 2);
	f->broadcasts = at[3] & 0x10 && f->map != MAP_APX;
	f->mask = at[3] & 7;
	f->operand16 = f->map == MAP_APX && f->prefix == PREFIX_66;
}

struct fields fields_of(const struct insn *insn)
{
	const uint8_t *at = insn->bytes + insn->opcode_at;
	struct fields f = { .opcode = *at, .vector_size = 16, .modrm = insn->bytes[insn->operand_at] };
	f.extension = f.modrm >> 3 & 7;
	f.has_address = insn->operand_at && f.modrm < 0xc0;
	read_prefixes(insn, &f);
	if (*at == 0xc4 || *at == 0xc5 || *at == 0x62 || (*at == 0x8f && (at[1] & 31) >= 8)) {
		read_vector_prefix(at, &f);
	} else if (*at == REX2) {
		f.map = at[1] & REX2_MAP ? MAP_0F : MAP_ONE_BYTE;
		f.wide = at[1] & REX2_W;
		f.index_high = (at[1] & 2 ? 8U : 0) | (at[1] & 0x20 ? 16U : 0);
		f.base_high = (at[1] & 1 ? 8U : 0) | (at[1] & 0x10 ? 16U : 0);
		f.register_high = at[1] & 4 ? 8 : 0;
		f.opcode = at[2];
	} else if (*at == 0x0f) {
		f.map = at[1] == 0x38 ? MAP_0F38 : at[1] == 0x3a ? MAP_0F3A : MAP_0F;
		f.opcode = at[f.map == MAP_0F ? 1 : 2];
	}
	return f;
}

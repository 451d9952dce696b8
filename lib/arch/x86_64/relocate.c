#include "arch/arch.h"
#include "rex2.h"

#include <inttypes.h>
#include <string.h>

struct writer {
	struct relocated *out;
	uint64_t base;
	bool out_of_reach, evenly;
};

static void put(struct writer *w, const void *bytes, size_t size)
{
	memcpy(w->out->code + w->out->size, bytes, size);
	w->out->size += (uint8_t)size;
}

#define PUT(w, ...) put(w, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

// Fills in a 32-bit field of the instruction that was just written, so that it refers to `target`.
static void aim(struct writer *w, size_t field_at, uint64_t target)
{
	int64_t distance = (int64_t)(target - (w->base + w->out->size));
	int32_t field = (int32_t)distance;
	w->out_of_reach |= field != distance;
	memcpy(w->out->code + field_at, &field, sizeof field);
}

static void put_distance(struct writer *w, uint64_t target)
{
	PUT(w, 0, 0, 0, 0);
	aim(w, w->out->size - 4U, target);
}

static void mark(struct writer *w, struct resume_point point)
{
	point.offset = w->out->size;
	w->out->points[w->out->point_count++] = point;
}

static void put_jump(struct writer *w, uint64_t target)
{
	PUT(w, 0xe9);
	put_distance(w, target);
}

static void go_on_at(struct writer *w, uint64_t pc)
{
	mark(w, (struct resume_point){ .pc = pc });
	put_jump(w, pc);
}

static void put_copy(struct writer *w, const struct insn *insn)
{
	size_t start = w->out->size;
	put(w, insn->bytes, insn->size);
	if (insn->relative_at) {
		int32_t distance;
		memcpy(&distance, insn->bytes + insn->relative_at, sizeof distance);
		aim(w, start + insn->relative_at, insn->address + insn->size + (uint64_t)(int64_t)distance);
	}
}

static void put_branch(struct writer *w, const struct insn *insn)
{
	const uint8_t *opcode = insn->bytes + insn->opcode_at;
	uint64_t next = insn->address + insn->size;
	if (*opcode >= 0xe0 ||
	    (w->evenly && *opcode != 0xc7)) { // loop and jrcxz have no long form: hop over the way on.
		if (*opcode == 0x0f)
			PUT(w, (uint8_t)(0x70 | (opcode[1] & 15)));
		else
			put(w, insn->bytes, insn->size - 1U);
		PUT(w, 5);
		go_on_at(w, next);
		go_on_at(w, insn->target);
		return;
	}
	if (*opcode == 0xc7)
		PUT(w, 0xc7, 0xf8);
	else
		PUT(w, 0x0f, (uint8_t)(0x80 | (opcode[*opcode == 0x0f] & 15)));
	put_distance(w, insn->target);
	go_on_at(w, next);
}

// Turns `call *operand` into `jmp *operand`, for use after the return address has been pushed.
static void put_call_as_jump(struct writer *w, const struct insn *insn)
{
	struct insn jump = *insn;
	uint8_t *modrm = jump.bytes + jump.operand_at;
	bool extended_base =
		(jump.opcode_at && (jump.bytes[jump.opcode_at - 1] & 0xf1) == 0x41) || rex2_payload(insn) & REX2_BASE;
	unsigned mode = *modrm >> 6;
	*modrm = (uint8_t)((*modrm & 0xc7) | 4 << 3);
	if (mode == 3 || (*modrm & 7) != 4 || (modrm[1] & 7) != 4 || extended_base) {
		put_copy(w, &jump);
		return;
	}
	// The operand is relative to rsp, which the push has moved.
	int32_t offset = mode == 1 ? modrm[2] - (modrm[2] & 0x80 ? 256 : 0) : 0;
	if (mode == 2)
		memcpy(&offset, modrm + 2, sizeof offset);
	uint32_t moved = (uint32_t)offset + 8;
	*modrm = (uint8_t)((*modrm & 0x3f) | 2 << 6);
	put(w, jump.bytes, jump.operand_at + 2U);
	put(w, &moved, sizeof moved);
}

// The callee must see the original return address, or unwinding and backtraces would change.
static void put_call(struct writer *w, const struct insn *insn)
{
	enum { CONSTANT_AT = RELOCATED_MAX_SIZE - 8 };
	uint64_t return_address = insn->address + insn->size;
	PUT(w, 0xff, 0x35);
	put_distance(w, w->base + CONSTANT_AT);
	mark(w, (struct resume_point){ .pc = insn->address, .pushed = 8, .pending = true });
	if (insn->flow == FLOW_CALL)
		put_jump(w, insn->target);
	else
		put_call_as_jump(w, insn);
	w->out->size = CONSTANT_AT;
	put(w, &return_address, sizeof return_address);
}

static bool is_movable(const struct insn *insn)
{
	bool far_call = insn->flow == FLOW_INDIRECT_CALL && (insn->bytes[insn->operand_at] >> 3 & 7) == 3;
	bool long_call = insn->flow == FLOW_INDIRECT_CALL && insn->operand_at > 9;
	bool relative_to_eip = insn->relative_at && memchr(insn->bytes, 0x67, insn->opcode_at);
	return !far_call && !long_call && !relative_to_eip;
}

static struct error *relocate(const struct insn *insn, uint64_t to, bool evenly, struct relocated *out)
{
	if (!is_movable(insn))
		return error_new("the instruction at 0x%" PRIx64 " cannot run from another address", insn->address);
	*out = (struct relocated){ 0 };
	struct writer w = { .out = out, .base = to, .evenly = evenly };
	mark(&w, (struct resume_point){ .pc = insn->address, .pending = true });
	switch (insn->flow) {
	case FLOW_JUMP:
		put_jump(&w, insn->target);
		break;
	case FLOW_BRANCH:
		put_branch(&w, insn);
		break;
	case FLOW_CALL:
	case FLOW_INDIRECT_CALL:
		put_call(&w, insn);
		break;
	default:
		put_copy(&w, insn);
		go_on_at(&w, insn->address + insn->size);
	}
	if (w.out_of_reach)
		return error_new("the instruction at 0x%" PRIx64 " refers to an address out of reach", insn->address);
	return NULL;
}

void arch_resume_at(struct regs *regs, struct resume_point point)
{
	arch_set_pc(regs, point.pc);
	arch_set_sp(regs, arch_sp(regs) + point.pushed);
}

struct error *arch_relocate(const struct insn *insn, uint64_t to, struct relocated *out)
{
	return relocate(insn, to, false, out);
}

struct error *arch_relocate_evenly(const struct insn *insn, uint64_t to, struct relocated *out)
{
	return relocate(insn, to, true, out);
}

struct extra_work arch_extra_work(const struct insn *insn, bool taken)
{
	if (insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL)
		return (struct extra_work){ 1, 0 };
	bool is_loop = insn->flow == FLOW_BRANCH && insn->bytes[insn->opcode_at] >= 0xe0;
	bool leaves = insn->flow == FLOW_RETURN || insn->flow == FLOW_INDIRECT_JUMP || (taken && !is_loop);
	return (struct extra_work){ !leaves, !leaves };
}

void arch_empty_crossing(struct relocated *out)
{
	*out = (struct relocated){ .code = { 0xe9, 0, 0, 0, 0, 0xcc }, .size = 6 };
}

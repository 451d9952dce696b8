// The code with which a thread asks perforate for a translation or for room in its trace. It leaves the flags alone.
#include "arch/x86_64/emitter.h"

// Each kind has its own copy, so that the address of a trap tells the kind. A direct jump may have yet to save rcx.
enum { INDIRECT_AT = 0, DIRECT_AT = REQUEST_CODE_SIZE / 2, SAVE_SIZE = 9 };
// Of `pause`, which takes 10 to 160 cycles. That is long enough for perforate to replay a buffer.
enum { MOST_WAITS = 1 << 16 };

void emit_request(struct emitter *e)
{
	size_t way_in = e->now.pc_is_looked_up ? INDIRECT_AT : DIRECT_AT + (e->now.saved >> CX & 1 ? SAVE_SIZE : 0);
	if (!e->now.pc_is_looked_up) {
		emit_save(e, DX);
		emit_constant(e, DX, e->now.pc);
	}
	EMIT(e, JUMP);
	emit_number(e,
		    e->source.lookup + LOOKUP_SIZE + way_in - (e->source.address + e->layout.size + sizeof(uint32_t)),
		    sizeof(uint32_t));
}

static size_t emit_jump_if_zero(struct emitter *e, size_t offset)
{
	EMIT(e, IN_GS, LOAD, 0x0c, 0x25); // mov %gs:offset,%ecx
	emit_number(e, offset, sizeof(uint32_t));
	return emit_short_jump(e, JRCXZ);
}

static void emit_wait(struct emitter *e, enum request_kind kind, enum fragment_trap trap)
{
	emit_save(e, AX);
	emit_in_block(e, STORE, DX, BLOCK(request.target));
	emit_in_block(e, STORE, TRACE, BLOCK(request.trace));
	EMIT(e, IN_GS, 0xc7, 0x04, 0x25); // movl $kind,%gs:offset
	emit_number(e, BLOCK(request.kind), sizeof(uint32_t));
	emit_number(e, kind, sizeof(uint32_t));
	emit_constant(e, AX, MOST_WAITS);
	size_t again = e->layout.size, if_answered = emit_jump_if_zero(e, BLOCK(request.kind));
	size_t if_unheard = emit_jump_if_zero(e, BLOCK(request.is_heard));
	EMIT(e, 0xf3, 0x90, LEA, 0x40, 0xff, STORE, 0xc1); // pause; lea -1(%rax),%eax; mov %eax,%ecx
	size_t if_late = emit_short_jump(e, JRCXZ);
	EMIT(e, SHORT_JUMP, (uint8_t)(again - e->layout.size - SHORT_JUMP_SIZE));
	aim_short_here(e, if_unheard);
	aim_short_here(e, if_late);
	emit_trap(e, trap);
	aim_short_here(e, if_answered);
	emit_restore(e, AX);
	emit_in_block(e, LOAD, TRACE, BLOCK(request.trace));
	EMIT(e, IN_GS, 0xff, 0x24, 0x25); // jmp *%gs:offset
	emit_number(e, BLOCK(request.gate), sizeof(uint32_t));
}

static void emit_requests(struct emitter *e)
{
	e->now = place_in_lookup();
	emit_wait(e, REQUEST_INDIRECT, TRAP_UNLISTED);
	e->layout.size = DIRECT_AT;
	e->now.saved &= (uint16_t) ~(1U << CX);
	emit_save(e, CX);
	emit_wait(e, REQUEST_DIRECT, TRAP_UNTRANSLATED);
}

void arch_write_requests(uint8_t *code)
{
	emit_requests(&(struct emitter){ .code = code });
}

struct fragment_place arch_request_place(size_t offset)
{
	uint8_t code[REQUEST_CODE_SIZE];
	struct emitter e = { .code = code, .sought = offset };
	emit_requests(&e);
	return e.found;
}

// Writes translated code, and keeps what a thread would have done by each instruction of it. So the place of a stopped
// thread needs no table: the fragment is written again, up to that offset.
#pragma once

#include "arch/accesses.h"
#include "arch/translate.h"

#include <string.h>

// Registers by their number in instructions, which is their index among a block's saved words. rsp is never saved.
// r11 points to the end of the trace, but around instructions that name it, where that is in SAVED_TRACE.
enum { AX, CX, DX, BX, SAVED_FLAGS, SI = 6, DI, SAVED_REPEATS, SAVED_TRACE, TRACE = 11 };
enum {
	WIDE = 0x48,
	COMPARE = 0x3b,
	IN_GS = 0x65,
	LOAD = 0x8b,
	STORE = 0x89,
	LEA = 0x8d,
	TRAP = 0xcc,
	JUMP = 0xe9,
	SHORT_JUMP = 0xeb,
	JRCXZ = 0xe3
};

struct emitter {
	struct fragment_source source;
	uint8_t *code;
	struct fragment_layout layout;
	struct fragment_place now, found;
	size_t sought;
	size_t return_distance;	 // That is to lead to the return address, as a constant.
	struct record_plan plan; // Empty without a simulation.
};

static inline void emit_bytes(struct emitter *e, const void *bytes, size_t size)
{
	memcpy(e->code + e->layout.size, bytes, size);
	e->layout.size += (uint16_t)size;
}

static inline void emit_number(struct emitter *e, uint64_t value, size_t size)
{
	emit_bytes(e, &value, size);
}

static inline void begin_instruction(struct emitter *e)
{
	if (e->layout.size <= e->sought)
		e->found = e->now;
}

// The start of an instruction; or several, which change nothing that is not saved.
#define EMIT(e, ...)                                                                                                   \
	(begin_instruction(e),                                                                                         \
	 emit_bytes(e, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })))
#define BLOCK(member) offsetof(struct thread_block, member)

// OPCODE between a register and the block.
static inline void emit_in_block(struct emitter *e, uint8_t opcode, unsigned reg, size_t offset)
{
	EMIT(e, IN_GS, (uint8_t)(WIDE | (reg >> 3) << 2), opcode, (uint8_t)((reg & 7) << 3 | 4), 0x25);
	emit_number(e, offset, sizeof(uint32_t));
}

static inline void emit_save(struct emitter *e, unsigned reg)
{
	emit_in_block(e, STORE, reg, BLOCK(saved) + reg * sizeof(uint64_t));
	e->now.saved |= (uint16_t)(1U << reg);
}

static inline void emit_restore(struct emitter *e, unsigned reg)
{
	emit_in_block(e, LOAD, reg, BLOCK(saved) + reg * sizeof(uint64_t));
	e->now.saved &= (uint16_t) ~(1U << reg);
}

static inline void emit_trace_pointer(struct emitter *e)
{
	if (e->now.saved >> TRACE & 1)
		return;
	emit_in_block(e, STORE, TRACE, BLOCK(saved[TRACE]));
	emit_in_block(e, LOAD, TRACE, BLOCK(saved[SAVED_TRACE]));
	e->now.saved |= 1 << TRACE;
}

// Gives the program its own value of that register.
static inline void emit_yield_trace_pointer(struct emitter *e)
{
	if (!(e->now.saved >> TRACE & 1))
		return;
	emit_in_block(e, STORE, TRACE, BLOCK(saved[SAVED_TRACE]));
	emit_restore(e, TRACE);
}

// The word that makes a record.
static inline void emit_record_head(struct emitter *e, uint32_t path, enum record_kind kind, uint32_t words)
{
	uint32_t length = words <= UINT32_MAX >> RECORD_LENGTH_SHIFT ? words : 0;
	EMIT(e, 0x41, 0xc7, 0x03); // movl $word,(%r11)
	emit_number(e, length << RECORD_LENGTH_SHIFT | path << RECORD_KIND_BITS | kind, sizeof(uint32_t));
}

static inline void emit_constant(struct emitter *e, unsigned reg, uint64_t value)
{
	EMIT(e, (uint8_t)(WIDE | reg >> 3), (uint8_t)(0xb8 | (reg & 7)));
	emit_number(e, value, sizeof value);
}

static inline void emit_trap(struct emitter *e, enum fragment_trap trap)
{
	e->now.trap = trap;
	EMIT(e, TRAP);
	e->now.trap = TRAP_NONE;
}

// Aims the 32-bit distance at `field` at the next instruction to be written.
static inline void aim_here(struct emitter *e, size_t field)
{
	uint32_t distance = (uint32_t)(e->layout.size - field - sizeof distance);
	memcpy(e->code + field, &distance, sizeof distance);
}

// Writes a distance for aim_here.
static inline size_t emit_distance(struct emitter *e)
{
	emit_number(e, 0, sizeof(uint32_t));
	return e->layout.size - sizeof(uint32_t);
}

// Returns its distance, for aim_short_here.
static inline size_t emit_short_jump(struct emitter *e, uint8_t opcode)
{
	EMIT(e, opcode, 0);
	return e->layout.size;
}

static inline void aim_short_here(struct emitter *e, size_t after)
{
	e->code[after - 1] = (uint8_t)(e->layout.size - after);
}

// On the way from an indirect jump to the entry of a fragment.
static inline struct fragment_place place_in_lookup(void)
{
	return (struct fragment_place){ .saved = 1 << CX | 1 << DX | 1 << TRACE, .pc_is_looked_up = true };
}

// request.c: a jump to the code for requests. The target is the pc, or for an indirect jump in rdx.
void emit_request(struct emitter *e);
// prologue.c: from the gate to the body.
void emit_prologue(struct emitter *e);
// A jump that arch_link can aim, and that goes on to the next instruction until then. Returns its link.
uint16_t emit_link(struct emitter *e, bool if_below);
// addresses.c: before an instruction, for a simulation.
void emit_addresses(struct emitter *e, const struct insn *insn);
void emit_recorded_word(struct emitter *e, unsigned reg, size_t at);
// probe.c
void emit_probe(struct emitter *e);

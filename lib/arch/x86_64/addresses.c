// What translated code stores for a simulation. Most addresses are a register and a displacement. The register is
// stored as it is, which needs no scratch register, and the replay adds the displacement. While the register stays the
// same, or moves by constants, that word serves its further accesses too.
#include "arch/x86_64/emitter.h"
#include "rex2.h"

// The record of a repeated instruction has no use for sp, and has its steps in the second word.
enum { DIRECTION_AT = offsetof(struct record, sp), REPEAT_WORDS = 2, YMM_WORDS = 4, ZMM_WORDS = 8, NO_INDEX = 4 };

static uint16_t take(struct record_plan *plan, uint16_t words)
{
	plan->length += words;
	return plan->length - words;
}

// Fetching again from the latest line changes nothing.
static void plan_fetch(const struct insn *insn, struct record_plan *plan)
{
	uint64_t mask = -(uint64_t)plan->line, first = insn->address & mask,
		 last = (insn->address + insn->size - 1) & mask;
	plan->enters_line = first != plan->fetched_line || last != first || !plan->length;
	plan->fetched_line = last;
}

static bool has_registers(const struct access *access)
{
	return access->base != ACCESS_NO_REGISTER || access->index != ACCESS_NO_REGISTER;
}

// The sum is cut to 32 bits with the displacement in it.
static bool stores_displacement(const struct access *access)
{
	return access->is_narrow && has_registers(access) && !access->lanes;
}

// Its address is one register and a constant.
static bool is_plain(const struct access *access)
{
	return !access->is_thread_local && !access->is_narrow && access->index == ACCESS_NO_REGISTER &&
	       access->base != ACCESS_NO_REGISTER;
}

static struct recorded_access plan_word(const struct access *access, struct record_plan *plan)
{
	struct recorded_access recorded = { .access = *access };
	bool is_shared = is_plain(access) && access->base < COUNT_OF(plan->registers);
	if (is_shared && plan->registers[access->base].at) {
		recorded.at = plan->registers[access->base].at;
		recorded.access.displacement += plan->registers[access->base].distance;
	} else if (has_registers(access) || access->is_thread_local) {
		recorded.at = take(plan, 1);
		recorded.is_stored = true;
	}
	if (is_shared && recorded.is_stored) {
		plan->registers[access->base].at = recorded.at;
		plan->registers[access->base].distance = 0;
	}
	return recorded;
}

static void plan_effect(const struct insn *insn, struct record_plan *plan)
{
	struct register_effect effect = arch_register_effect(insn);
	plan->registers[effect.moved].distance += effect.distance;
	for (unsigned changed = effect.changed; changed; changed &= changed - 1)
		plan->registers[__builtin_ctz(changed)].at = 0;
}

static void plan_accesses(const struct access *accesses, struct record_plan *plan)
{
	for (size_t i = 0; i < plan->access_count; i++) {
		struct recorded_access *recorded = &plan->accesses[i];
		const struct access *access = &accesses[i];
		*recorded = plan_word(access, plan);
		if (access->is_narrow)
			recorded->access.displacement =
				stores_displacement(access) ? 0 : (uint32_t)access->displacement;
		if (access->lanes) {
			recorded->indexes_at = take(plan, access->mask_is_vector ? YMM_WORDS : ZMM_WORDS);
			recorded->mask_at = take(plan, access->mask_is_vector ? YMM_WORDS : 1);
		}
	}
}

static void plan_with(const struct insn *insn, struct record_plan *plan, struct access *accesses)
{
	plan_fetch(insn, plan);
	if (!plan->length)
		plan->length = arch_is_repeated(insn) ? REPEAT_WORDS : 1;
	plan->access_count = arch_accesses(insn, accesses);
	plan_accesses(accesses, plan);
	plan->target_at = insn->flow == FLOW_INDIRECT_JUMP || insn->flow == FLOW_INDIRECT_CALL ? take(plan, 1) : 0;
	plan_effect(insn, plan);
}

void arch_plan_record(const struct insn *insn, struct record_plan *plan)
{
	struct access accesses[MAX_ACCESSES];
	plan_with(insn, plan, accesses);
}

// ModRM and the displacement of a word of the record.
static void emit_in_record(struct emitter *e, unsigned reg, size_t at, bool may_be_short)
{
	size_t offset = at * sizeof(uint64_t);
	bool is_short = may_be_short && offset <= INT8_MAX;
	emit_number(e, (is_short ? 0x40U : 0x80U) | (reg & 7) << 3 | (TRACE & 7), 1);
	emit_number(e, offset, is_short ? 1 : sizeof(uint32_t));
}

// With REX, or with REX2 if any of the three is one of APX's registers.
static void emit_opcode(struct emitter *e, bool is_wide, uint8_t opcode, unsigned reg, unsigned index, unsigned base)
{
	unsigned low = (is_wide ? REX2_W : 0U) | (reg & 8) >> 1 | (index & 8) >> 2 | (base & 8) >> 3;
	unsigned high = (reg & 16) << 2 | (index & 16) << 1 | (base & 16);
	if (high)
		EMIT(e, REX2, (uint8_t)(high | low), opcode);
	else
		EMIT(e, (uint8_t)(0x40 | low), opcode);
}

void emit_recorded_word(struct emitter *e, unsigned reg, size_t at)
{
	emit_trace_pointer(e);
	emit_opcode(e, true, STORE, reg, 0, TRACE);
	emit_in_record(e, reg, at, true);
}

// Into rcx.
static void emit_sum(struct emitter *e, const struct access *access)
{
	enum { NO_BASE = 5 };
	bool has_base = access->base != ACCESS_NO_REGISTER;
	bool has_index = access->index != ACCESS_NO_REGISTER && !access->lanes;
	unsigned base = has_base ? access->base : NO_BASE, index = has_index ? access->index : NO_INDEX;
	if (base == TRACE || index == TRACE)
		emit_yield_trace_pointer(e);
	emit_opcode(e, !access->is_narrow, LEA, CX, index, base);
	emit_number(e, (has_base ? 0x84 : 0x04) | CX << 3, 1);
	emit_number(e, (unsigned)access->shift << 6 | (index & 7) << 3 | (base & 7), 1);
	emit_number(e, stores_displacement(access) ? (uint64_t)access->displacement : 0, sizeof(uint32_t));
}

static void emit_address(struct emitter *e, const struct access *access, size_t at)
{
	if (is_plain(access) && access->base != TRACE) {
		emit_recorded_word(e, access->base, at);
		return;
	}
	emit_save(e, CX);
	if (has_registers(access))
		emit_sum(e, access);
	else
		emit_in_block(e, LOAD, CX, BLOCK(thread_pointer));
	if (has_registers(access) && access->is_thread_local) {
		emit_save(e, DX);
		emit_in_block(e, LOAD, DX, BLOCK(thread_pointer));
		EMIT(e, WIDE, LEA, 0x0c, 0x11); // lea (%rcx,%rdx),%rcx
		emit_restore(e, DX);
	}
	emit_recorded_word(e, CX, at);
	emit_restore(e, CX);
}

static void emit_vector(struct emitter *e, unsigned reg, size_t at, bool is_zmm)
{
	uint8_t extensions = reg & 8 ? 0x41 : 0xc1;
	if (is_zmm)
		EMIT(e, 0x62, reg & 16 ? extensions : extensions | 0x10, 0x7e, 0x48, 0x7f); // vmovdqu32
	else
		EMIT(e, 0xc4, extensions, 0x7e, 0x7f); // vmovdqu
	emit_in_record(e, reg, at, false);
}

static void emit_lanes(struct emitter *e, const struct recorded_access *recorded)
{
	const struct access *access = &recorded->access;
	emit_vector(e, access->index, recorded->indexes_at, !access->mask_is_vector);
	if (access->mask_is_vector) {
		emit_vector(e, access->mask, recorded->mask_at, false);
		return;
	}
	EMIT(e, 0xc4, 0xc1, 0x78, 0x91); // kmovw
	emit_in_record(e, access->mask, recorded->mask_at, true);
}

// Only pushf reads the direction flag, and that needs a stack. But lodsb steps from an aligned address by 1 or by -1.
static void emit_direction(struct emitter *e)
{
	emit_save(e, AX);
	emit_save(e, SI);
	EMIT(e, 0x4c, STORE, 0xde, 0xac, 0x41, STORE, 0x73, DIRECTION_AT); // mov %r11,%rsi; lodsb; mov %esi,4(%r11)
	emit_restore(e, AX);
	emit_restore(e, SI);
}

bool arch_recorded_backwards(const uint64_t *record)
{
	return ((const uint8_t *)record)[DIRECTION_AT] & 2;
}

void emit_addresses(struct emitter *e, const struct insn *insn)
{
	struct access accesses[MAX_ACCESSES];
	plan_with(insn, &e->plan, accesses);
	for (size_t i = 0; i < e->plan.access_count; i++) {
		if (e->plan.accesses[i].is_stored)
			emit_address(e, &accesses[i], e->plan.accesses[i].at);
		if (accesses[i].lanes)
			emit_lanes(e, &e->plan.accesses[i]);
	}
	if (arch_is_repeated(insn))
		emit_direction(e);
}

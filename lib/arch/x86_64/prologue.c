// What comes before a fragment's instructions: its gate, its entry, the check of the original code, and its probe.
#include "arch/x86_64/emitter.h"

#include <sys/reg.h>

enum { ENTRY_SIZE = 5, FETCH_SIZE = 16, ADD = 0x03, COMPARE = 0x3b };
static const uint8_t nops[][7] = { { 0 },
				   { 0x90 },
				   { 0x66, 0x90 },
				   { 0x0f, 0x1f, 0 },
				   { 0x0f, 0x1f, 0x40, 0 },
				   { 0x0f, 0x1f, 0x44, 0, 0 },
				   { 0x66, 0x0f, 0x1f, 0x44, 0, 0 },
				   { 0x0f, 0x1f, 0x80, 0, 0, 0, 0 } };

static void emit_nop(struct emitter *e, size_t size)
{
	begin_instruction(e);
	emit_bytes(e, nops[size], size);
}

// Another thread's CPU must fetch the old distance or the new, and no mixture.
uint16_t emit_link(struct emitter *e)
{
	size_t room = FETCH_SIZE - (e->layout.size + 1U) % FETCH_SIZE;
	emit_nop(e, room < sizeof(uint32_t) ? room : 0);
	EMIT(e, JUMP);
	return (uint16_t)emit_distance(e);
}

void arch_link(uint8_t *link, const uint8_t *to)
{
	int32_t distance = (int32_t)(to - link - (ptrdiff_t)sizeof distance);
	__asm__ volatile("movl %1, (%0)" : : "r"(link), "r"(distance) : "memory");
}

void arch_redirect(uint8_t *entry, const uint8_t *to)
{
	uint8_t bytes[sizeof(uint64_t)];
	uint64_t word;
	memcpy(bytes, entry, sizeof bytes);
	memcpy(bytes, nops[ENTRY_SIZE], ENTRY_SIZE);
	if (!to)
		bytes[0] = TRAP;
	else if (to != entry)
		arch_write_jump((uintptr_t)entry, (uintptr_t)to, JUMP_SIZE, bytes);
	memcpy(&word, bytes, sizeof word);
	__atomic_store_n((uint64_t *)entry, word, __ATOMIC_RELEASE);
}

// An indirect jump comes with its target in rdx. lea and jrcxz compare without touching the flags.
static void emit_gate(struct emitter *e)
{
	uint64_t address = e->source.insns->address;
	e->now = arch_unlisted_place();
	e->now.trap = TRAP_NONE;
	emit_constant(e, CX, -address);
	EMIT(e, WIDE, LEA, 0x0c, 0x11, JRCXZ, 0); // lea (%rcx,%rdx),%rcx
	size_t skip = e->layout.size;
	e->layout.chain = emit_link(e);
	emit_nop(e, (0U - (e->layout.size + 18U)) & (sizeof(uint64_t) - 1)); // So that the entry is one aligned word.
	e->code[skip - 1] = (uint8_t)(e->layout.size - skip);
	e->now.pc_is_looked_up = false;
	e->now.pc = address;
	emit_restore(e, CX);
	emit_restore(e, DX);
	e->layout.entry = e->layout.size;
	e->now.trap = TRAP_UNTRANSLATED;
	emit_nop(e, ENTRY_SIZE);
	e->now.trap = TRAP_NONE;
}

// The first byte is left out where it may be a breakpoint. Loads are aligned, as the program may have that checked.
static void emit_check(struct emitter *e)
{
	uint8_t bytes[MAX_FRAGMENT_INSNS * INSN_MAX_SIZE];
	size_t size = 0;
	for (size_t i = 0; i < e->source.count; size += e->source.insns[i++].size)
		memcpy(bytes + size, e->source.insns[i].bytes, e->source.insns[i].size);
	emit_save(e, CX);
	emit_save(e, DX);
	for (size_t at = e->source.shape->probe != PROBE_NONE, width; at < size; at += width) {
		uint64_t expected = 0;
		for (width = sizeof expected; width > size - at || (e->source.insns->address + at) % width;)
			width /= 2;
		memcpy(&expected, bytes + at, width);
		emit_constant(e, CX, e->source.insns->address + at);
		if (width <= 2)
			EMIT(e, 0x0f, (uint8_t)(0xb5 + width), 0x09); // movzbl or movzwl (%rcx),%ecx
		else
			EMIT(e, (uint8_t)(width == 8 ? WIDE : 0x40), LOAD, 0x09);
		emit_constant(e, DX, -expected);
		EMIT(e, WIDE, LEA, 0x0c, 0x11, JRCXZ, 1);
		emit_trap(e, TRAP_CHANGED);
	}
	emit_restore(e, CX);
	emit_restore(e, DX);
}

// OPCODE between a register and offset(base), for a base other than rsp.
static void emit_at(struct emitter *e, uint8_t opcode, unsigned reg, unsigned base, size_t offset)
{
	EMIT(e, WIDE, opcode, (uint8_t)(0x80 | reg << 3 | base));
	emit_number(e, offset, sizeof(uint32_t));
}

static void emit_on_return_address(struct emitter *e, uint8_t opcode, unsigned reg)
{
	EMIT(e, WIDE, opcode, (uint8_t)(0x84 | reg << 3), e->source.shape->uses_fp ? 0x25 : 0x24);
	emit_number(e, (uint64_t)(int64_t)e->source.shape->return_offset, sizeof(uint32_t));
}

#define LOG(member) offsetof(struct crossing_log, member)
#define RECORD(member) offsetof(struct log_record, member)

static void emit_stir(struct emitter *e)
{
	EMIT(e, WIDE, 0x0f, 0xaf, 0x51, LOG(salt)); // imul salt(%rcx),%rdx
}

// Into rdx, with the log in rcx and the flags in ax.
static void emit_key(struct emitter *e)
{
	const struct fragment_shape *shape = e->source.shape;
	EMIT(e, WIDE, STORE, 0xe2); // mov %rsp,%rdx
	emit_stir(e);
	EMIT(e, WIDE, 0x81, 0xc2); // add $id,%rdx
	emit_number(e, shape->id, sizeof shape->id);
	emit_stir(e);
	if (shape->uses_fp) {
		EMIT(e, WIDE, ADD, 0xd5);
		emit_stir(e);
	}
	if (shape->needs_flags) {
		EMIT(e, 0x0f, 0xb7, 0xc0, WIDE, ADD, 0xd0); // movzwl %ax,%eax; add %rax,%rdx
		emit_stir(e);
	}
	if (shape->needs_return) {
		emit_on_return_address(e, ADD, DX);
		emit_stir(e);
	}
	emit_at(e, ADD, DX, CX, LOG(state));
	emit_stir(e);
	emit_at(e, STORE, DX, CX, LOG(key));
}

// Leaves the transition's address in the log, and that of the next record in rdx.
static void emit_search(struct emitter *e)
{
	EMIT(e, WIDE, STORE, 0xd0, WIDE, 0xc1, 0xe8, 64 - TRANSITION_BITS); // mov %rdx,%rax; shr
	EMIT(e, 0xc1, 0xe0, 5);						    // times the size of a transition
	EMIT(e, WIDE, COMPARE, 0x54, 0x01, LOG(transitions), 0x74, 10);	    // cmp transitions(%rcx,%rax),%rdx; je
	EMIT(e, 0x83, 0xf0, sizeof(struct transition));			    // xor
	EMIT(e, WIDE, COMPARE, 0x54, 0x01, LOG(transitions), 0x75, 16);	    // jne to the trap
	emit_at(e, LOAD, DX, CX, LOG(next));
	emit_at(e, COMPARE, DX, CX, LOG(limit));
	EMIT(e, 0x72, 1); // jb
	emit_trap(e, TRAP_PROBE);
	EMIT(e, WIDE, LEA, 0x44, 0x01, LOG(transitions));
	emit_at(e, STORE, AX, CX, LOG(saved));
}

bool arch_always_records(size_t index)
{
	return index == RAX || index == RSP || index == RBP;
}

void arch_regs_from_record(const struct fragment_shape *shape, const struct log_record *record, struct regs *out)
{
	out->words[RAX] = record->result;
	out->words[RSP] = record->sp;
	out->words[RBP] = record->fp;
	for (size_t i = 0; i < shape->register_count; i++)
		out->words[shape->registers[i]] = record->registers[i];
}

// Into the record at rdx. The probe has saved the three that it uses.
static void emit_recorded_register(struct emitter *e, size_t index, size_t offset)
{
	static const uint8_t numbers[] = {
		[RAX] = AX, [RCX] = CX, [RDX] = DX, [RBX] = BX, [RSI] = SI, [RDI] = DI, [R8] = 8,
		[R9] = 9,   [R10] = 10, [R11] = 11, [R12] = 12, [R13] = 13, [R14] = 14, [R15] = 15
	};
	unsigned reg = index < COUNT_OF(numbers) ? numbers[index] : AX;
	if (reg <= DX) {
		emit_in_bank(e, LOAD, AX, BANK(saved) + reg * sizeof(uint64_t));
		reg = AX;
	}
	EMIT(e, (uint8_t)(WIDE | (reg >> 3) << 2), STORE, (uint8_t)(0x40 | (reg & 7) << 3 | DX), (uint8_t)offset);
}

// Leaves the log in rdx. One store makes the record, and until then the probe can be run again.
static void emit_record(struct emitter *e)
{
	EMIT(e, WIDE, STORE, 0x62, RECORD(sp), WIDE, STORE, 0x6a, RECORD(fp), 0xc7, 0x42, RECORD(fragment));
	emit_number(e, e->source.shape->id, sizeof(uint32_t));
	if (e->source.shape->needs_return) {
		emit_on_return_address(e, LOAD, AX);
		emit_at(e, STORE, AX, DX, RECORD(return_address));
	}
	emit_recorded_register(e, RAX, RECORD(result));
	for (size_t i = 0; i < e->source.shape->register_count; i++)
		emit_recorded_register(e, e->source.shape->registers[i], RECORD(registers) + i * sizeof(uint64_t));
	emit_in_bank(e, LOAD, AX, BANK(saved[SAVED_FLAGS]));
	EMIT(e, STORE, 0x42, RECORD(flags));
	for (size_t i = 0; i <= WORK_COUNT; i++) {
		emit_in_bank(e, LOAD, AX, BANK(number) + i * sizeof(uint64_t));
		emit_at(e, STORE, AX, DX, RECORD(bank) + i * sizeof(uint64_t));
	}
	EMIT(e, WIDE, STORE, 0xd1, 0x0f, 0x31, STORE, 0x01, STORE, 0x51, 4); // mov %rdx,%rcx; rdtsc; to ticks(%rcx)
	EMIT(e, WIDE, 0x83, 0xc1, sizeof(struct log_record));
	emit_in_bank(e, LOAD, DX, BANK(log));
	emit_at(e, STORE, CX, DX, LOG(next));
	e->now.crossed = true;
}

// The saved registers go along to the new bank.
static void emit_transition(struct emitter *e)
{
	static const unsigned saved[] = { AX, CX, DX, SAVED_FLAGS };
	emit_at(e, LOAD, CX, DX, LOG(saved));
	emit_at(e, LOAD, AX, CX, offsetof(struct transition, state));
	emit_at(e, STORE, AX, DX, LOG(state));
	emit_at(e, LOAD, CX, CX, offsetof(struct transition, bank));
	for (size_t i = 0; i < COUNT_OF(saved); i++) {
		emit_in_bank(e, LOAD, AX, BANK(saved) + saved[i] * sizeof(uint64_t));
		emit_at(e, STORE, AX, CX, BANK(saved) + saved[i] * sizeof(uint64_t));
	}
	EMIT(e, 0xf3, WIDE, 0x0f, 0xae, 0xd9); // wrgsbase %rcx
}

static void emit_probe(struct emitter *e)
{
	for (unsigned reg = AX; reg <= DX; reg++)
		emit_save(e, reg);
	EMIT(e, 0x9f, 0x0f, 0x90, 0xc0); // lahf; seto %al
	emit_in_bank(e, STORE, AX, BANK(saved[SAVED_FLAGS]));
	e->now.saved |= 1 << SAVED_FLAGS;
	emit_in_bank(e, LOAD, CX, BANK(log));
	emit_key(e);
	emit_search(e);
	emit_record(e);
	emit_transition(e);
	emit_in_bank(e, LOAD, AX, BANK(saved[SAVED_FLAGS]));
	EMIT(e, 0x04, 0x7f, 0x9e); // add $127,%al overflows if seto gave 1; sahf
	e->now.saved &= (uint8_t) ~(1U << SAVED_FLAGS);
	for (unsigned reg = AX; reg <= DX; reg++)
		emit_restore(e, reg);
}

void emit_prologue(struct emitter *e)
{
	const struct fragment_shape *shape = e->source.shape;
	emit_gate(e);
	if (shape->is_checked)
		emit_check(e);
	if (shape->probe == PROBE_STOPS)
		emit_trap(e, TRAP_PROBE);
	else if (shape->probe == PROBE_RECORDS)
		emit_probe(e);
	e->now.crossed = shape->probe != PROBE_NONE;
	e->layout.body = e->layout.size;
}

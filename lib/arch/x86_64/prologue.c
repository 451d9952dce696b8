// What comes before a fragment's instructions: its gate, its entry, the check of the original code, and its probe.
#include "arch/x86_64/emitter.h"

enum { ENTRY_SIZE = 5, FETCH_SIZE = 16 };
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
	if (!size)
		return;
	begin_instruction(e);
	emit_bytes(e, nops[size], size);
}

// Another thread's CPU must fetch the old distance or the new, and no mixture.
uint16_t emit_link(struct emitter *e, bool if_below)
{
	size_t room = FETCH_SIZE - (e->layout.size + 1U + if_below) % FETCH_SIZE;
	emit_nop(e, room < sizeof(uint32_t) ? room : 0);
	if (if_below)
		EMIT(e, 0x0f, 0x82);
	else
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
	e->now = place_in_lookup();
	emit_constant(e, CX, -address);
	EMIT(e, WIDE, LEA, 0x0c, 0x11, JRCXZ, 0); // lea (%rcx,%rdx),%rcx
	size_t skip = e->layout.size;
	e->layout.chain = emit_link(e, false);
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

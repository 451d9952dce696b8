// A probe in translated code, which adds its crossing to the trace unless perforate must see it at a stop.
#include "arch/x86_64/emitter.h"

#include <sys/reg.h>

enum { GOROUTINE = 14, BELOW = 0x72, EQUAL = 0x74 };

#define RECORD(member) offsetof(struct probe_record, member)

bool arch_always_records(size_t index)
{
	return index == RAX || index == RSP || index == RBP;
}

void arch_regs_from_record(const struct fragment_shape *shape, const struct probe_record *record, struct regs *out)
{
	out->words[RAX] = record->result;
	out->words[RSP] = record->sp;
	out->words[RBP] = record->fp;
	for (size_t i = 0; i < shape->register_count; i++)
		out->words[shape->registers[i]] = record->registers[i];
}

uint64_t arch_goroutine_register(const struct regs *regs)
{
	return regs->words[R14];
}

static void emit_store(struct emitter *e, unsigned reg, size_t offset)
{
	EMIT(e, (uint8_t)(WIDE | (reg >> 3) << 2 | 1), STORE, (uint8_t)(0x40 | (reg & 7) << 3 | (TRACE & 7)),
	     (uint8_t)offset);
}

// By its index in struct regs.
static void emit_recorded_register(struct emitter *e, size_t index, size_t offset)
{
	static const uint8_t numbers[] = {
		[RAX] = AX, [RCX] = CX, [RDX] = DX, [RBX] = BX, [RSI] = SI, [RDI] = DI, [R8] = 8,
		[R9] = 9,   [R10] = 10, [R11] = 11, [R12] = 12, [R13] = 13, [R14] = 14, [R15] = 15
	};
	unsigned reg = index < COUNT_OF(numbers) ? numbers[index] : AX;
	if (e->now.saved >> reg & 1) {
		emit_in_block(e, LOAD, AX, BLOCK(saved) + reg * sizeof(uint64_t));
		reg = AX;
	}
	emit_store(e, reg, offset);
}

static void emit_trap_unless(struct emitter *e, uint8_t short_jump)
{
	EMIT(e, short_jump, 1);
	emit_trap(e, TRAP_PROBE);
}

// For the word in rdx.
static void emit_trap_unless_known(struct emitter *e)
{
	enum { SECOND_TRY_SIZE = 15 };
	EMIT(e, 0x69, 0xc2, 0x47, 0x86, 0xc8, 0x61, 0xc1, 0xe8, 32 - KNOWN_WORD_BITS); // known_word_index, into eax
	EMIT(e, IN_GS, WIDE, COMPARE, 0x14, 0xc5); // cmp %gs:known_words(,%rax,8),%rdx
	emit_number(e, BLOCK(known_words), sizeof(uint32_t));
	EMIT(e, EQUAL, SECOND_TRY_SIZE);
	EMIT(e, 0x83, 0xf0, 1, IN_GS, WIDE, COMPARE, 0x14, 0xc5); // xor $1,%eax
	emit_number(e, BLOCK(known_words), sizeof(uint32_t));
	emit_trap_unless(e, EQUAL);
}

static void emit_return_address(struct emitter *e)
{
	EMIT(e, WIDE, LOAD, 0x84 | DX << 3, e->source.shape->uses_fp ? 0x25 : 0x24);
	emit_number(e, (uint64_t)(int64_t)e->source.shape->return_offset, sizeof(uint32_t));
}

// An empty place in the table does not stand for a goroutine of 0, as perforate keeps the two for that word taken.
static void emit_tests(struct emitter *e)
{
	const struct fragment_shape *shape = e->source.shape;
	emit_in_block(e, COMPARE, TRACE, BLOCK(probe_limit));
	emit_trap_unless(e, BELOW);
	emit_in_block(e, COMPARE, 4, BLOCK(watched_sp));
	emit_trap_unless(e, BELOW);
	if (shape->needs_goroutine) {
		EMIT(e, 0x4c, STORE, 0xf2); // mov %r14,%rdx
		emit_trap_unless_known(e);
	}
	if (shape->needs_return)
		emit_return_address(e);
	if (shape->awaits_return)
		emit_trap_unless_known(e);
}

static void emit_goroutine(struct emitter *e)
{
	static const uint8_t fields[] = { 0, 8, 24 };
	emit_store(e, GOROUTINE, RECORD(goroutine));
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		EMIT(e, 0x49, LOAD, 0x46, fields[i]); // mov field(%r14),%rax
		emit_store(e, AX, RECORD(stack_start) + i * sizeof(uint64_t));
	}
}

static void emit_record(struct emitter *e)
{
	const struct fragment_shape *shape = e->source.shape;
	if (shape->needs_return)
		emit_store(e, DX, RECORD(return_address));
	emit_store(e, 4, RECORD(sp));
	if (shape->uses_fp || shape->needs_values)
		emit_store(e, 5, RECORD(fp));
	EMIT(e, 0x41, 0xc7, 0x43, RECORD(fragment));
	emit_number(e, shape->id, sizeof shape->id);
	if (shape->needs_flags) {
		emit_in_block(e, LOAD, AX, BLOCK(saved[SAVED_FLAGS]));
		EMIT(e, 0x41, STORE, 0x43, RECORD(flags));
	}
	if (shape->needs_values)
		emit_recorded_register(e, RAX, RECORD(result));
	for (size_t i = 0; i < shape->register_count; i++)
		emit_recorded_register(e, shape->registers[i], RECORD(registers) + i * sizeof(uint64_t));
	if (shape->needs_goroutine)
		emit_goroutine(e);
	EMIT(e, 0x0f, 0x31, 0x41, STORE, 0x43, RECORD(ticks), 0x41, STORE, 0x53, RECORD(ticks) + 4); // rdtsc
	emit_record_head(e, shape->first_path, RECORD_PROBE, (uint32_t)(probe_record_size(shape) / sizeof(uint64_t)));
	e->now.crossed = true;
	EMIT(e, 0x4d, LEA, 0x5b, (uint8_t)probe_record_size(shape)); // lea size(%r11),%r11
}

void emit_probe(struct emitter *e)
{
	emit_save(e, AX);
	emit_save(e, DX);
	EMIT(e, 0x9f, 0x0f, 0x90, 0xc0); // lahf; seto %al
	emit_in_block(e, STORE, AX, BLOCK(saved[SAVED_FLAGS]));
	e->now.saved |= 1 << SAVED_FLAGS;
	emit_tests(e);
	emit_record(e);
	emit_in_block(e, LOAD, AX, BLOCK(saved[SAVED_FLAGS]));
	EMIT(e, 0x04, 0x7f, 0x9e); // add $127,%al overflows if seto gave 1; sahf
	e->now.saved &= (uint16_t) ~(1U << SAVED_FLAGS);
	emit_restore(e, AX);
	emit_restore(e, DX);
}

#include "arch/aarch64/encoding.h"
#include "arch/stub.h"

#include <inttypes.h>

#define LOAD_LITERAL UINT32_C(0x58000000)
enum { FIRST_CONSTANT = 16, SECOND_CONSTANT = 24, JUMP_BITS = 26, LITERAL_BITS = 19 };

struct writer {
	struct relocated *out;
	uint64_t base;
	uint8_t size;
	bool out_of_reach;
};

static void put(struct writer *w, uint32_t word)
{
	memcpy(w->out->code + w->size, &word, sizeof word);
	w->size += WORD;
	w->out->size = GREATER(w->out->size, w->size);
}

static void mark(struct writer *w, uint64_t pc, bool pending)
{
	w->out->points[w->out->point_count++] =
		(struct resume_point){ .pc = pc, .offset = w->size, .pending = pending };
}

static void put_aimed(struct writer *w, uint32_t word, uint64_t target, unsigned lowest, unsigned width)
{
	w->out_of_reach |= !fits(target - w->base - w->size, width);
	put(w, with_distance(word, target - w->base - w->size, lowest, width));
}

static void go_on_at(struct writer *w, uint64_t pc)
{
	mark(w, pc, false);
	put_aimed(w, BRANCH, pc, 0, JUMP_BITS);
}

static void put_constant(struct writer *w, unsigned reg, uint64_t value, uint8_t place)
{
	memcpy(w->out->code + place, &value, sizeof value);
	w->out->size = GREATER(w->out->size, (uint8_t)(place + sizeof value));
	put_aimed(w, LOAD_LITERAL | reg, w->base + place, 5, LITERAL_BITS);
}

// So far that it must be another function, and perhaps out of reach from the copy.
static bool goes_far(const struct insn *insn)
{
	enum { NEAR_BITS = 21 };
	return !fits(insn->target - insn->address, NEAR_BITS);
}

// A linker's veneer may use x17 between any two functions. Unlike `br`, `ret` needs no landing pad.
static void put_jump(struct writer *w, const struct insn *insn)
{
	if (!goes_far(insn)) {
		put_aimed(w, BRANCH, insn->target, 0, JUMP_BITS);
		return;
	}
	put_constant(w, VENEER_SCRATCH, insn->target, SECOND_CONSTANT);
	mark(w, insn->target, false);
	put(w, (RET & ~(31U << 5)) | VENEER_SCRATCH << 5);
}

// Whether it is an indirect call with its target, or the modifier of its signature, in that register.
static bool call_reads(const struct insn *insn, unsigned reg)
{
	uint32_t word = word_at(insn->bytes);
	bool has_modifier = field(word, 24, 1);
	return insn->flow == FLOW_INDIRECT_CALL &&
	       (field(word, 5, 5) == reg || (has_modifier && field(word, 0, 5) == reg));
}

static uint32_t with_register_for_link(uint32_t word, unsigned reg)
{
	for (unsigned lowest = 0; lowest <= 5; lowest += 5)
		if (field(word, lowest, 5) == LINK)
			word ^= (LINK ^ reg) << lowest;
	return word;
}

// The callee must see the original return address. Until the jump, the call can still be made anew.
static void put_call(struct writer *w, const struct insn *insn)
{
	enum { WITH_LINK = 1 << 21 };
	uint8_t parked = 0; // As for a far jump, the registers of veneers are free.
	if (call_reads(insn, LINK)) {
		parked = call_reads(insn, VENEER_SCRATCH) ? VENEER_SCRATCH - 1 : VENEER_SCRATCH;
		put(w, 0xaa0003e0 | LINK << 16 | parked); // mov
		mark(w, insn->address, true);
	}
	put_constant(w, LINK, insn->address + WORD, FIRST_CONSTANT);
	mark(w, insn->address, true);
	w->out->points[w->out->point_count - 1].parked = parked;
	if (insn->flow == FLOW_CALL)
		put_jump(w, insn);
	else
		put(w, with_register_for_link(word_at(insn->bytes), parked) & ~(uint32_t)WITH_LINK);
}

// Into a vector register; or a prefetch.
static bool loads_no_integer(uint32_t word)
{
	return field(word, 26, 1) || field(word, 30, 2) == 3 || field(word, 0, 5) == ZERO;
}

static void put_literal_load(struct writer *w, const struct insn *insn)
{
	static const uint32_t loads[] = { 0xb9400000, 0xf9400000, 0xb9800000 }; // ldr w, ldr x, ldrsw
	uint32_t word = word_at(insn->bytes), reg = field(word, 0, 5);
	if (loads_no_integer(word)) {
		put_aimed(w, word, arch_operand_address(insn), 5, LITERAL_BITS);
		return;
	}
	put_constant(w, reg, arch_operand_address(insn), FIRST_CONSTANT);
	mark(w, insn->address, true);
	put(w, loads[field(word, 30, 2)] | reg << 5 | reg);
}

static void put_plain(struct writer *w, const struct insn *insn)
{
	uint32_t word = word_at(insn->bytes);
	if (is_address(word))
		put_constant(w, field(word, 0, 5), arch_operand_address(insn), FIRST_CONSTANT);
	else if (is_literal_load(word))
		put_literal_load(w, insn);
	else
		put(w, word);
	go_on_at(w, insn->address + WORD);
}

void arch_resume_at(struct regs *regs, struct resume_point point)
{
	arch_set_pc(regs, point.pc);
	if (point.parked)
		regs->words[LINK] = regs->words[point.parked];
}

struct error *arch_relocate(const struct insn *insn, uint64_t to, struct relocated *out)
{
	uint32_t word = word_at(insn->bytes);
	struct writer w = { .out = out, .base = to };
	*out = (struct relocated){ 0 };
	mark(&w, insn->address, true);
	if (insn->flow == FLOW_JUMP) {
		put_jump(&w, insn);
	} else if (insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL) {
		put_call(&w, insn);
	} else if (insn->flow == FLOW_BRANCH) {
		put(&w, with_distance(word, 2 * WORD, 5, is_bit_branch(word) ? 14 : LITERAL_BITS));
		go_on_at(&w, insn->address + WORD);
		go_on_at(&w, insn->target);
	} else {
		put_plain(&w, insn);
	}
	if (w.out_of_reach)
		return error_new("the instruction at 0x%" PRIx64 " refers to an address out of reach", insn->address);
	return NULL;
}

struct error *arch_relocate_evenly(const struct insn *insn, uint64_t to, struct relocated *out)
{
	return arch_relocate(insn, to, out);
}

struct extra_work arch_extra_work(const struct insn *insn, bool taken)
{
	uint32_t word = word_at(insn->bytes);
	(void)taken;
	switch (insn->flow) {
	case FLOW_JUMP:
		return (struct extra_work){ goes_far(insn), 0 };
	case FLOW_CALL:
		return (struct extra_work){ 1 + goes_far(insn), 0 };
	case FLOW_INDIRECT_CALL:
		return (struct extra_work){ 1 + call_reads(insn, LINK), 0 };
	case FLOW_RETURN:
	case FLOW_INDIRECT_JUMP:
		return (struct extra_work){ 0, 0 };
	default:
		return (struct extra_work){ 1 + (is_literal_load(word) && !loads_no_integer(word)), 1 };
	}
}

void arch_empty_crossing(struct relocated *out)
{
	*out = (struct relocated){ 0 };
	struct writer w = { .out = out };
	put(&w, BRANCH | 1);
	put(&w, BRK);
}

bool arch_write_jump(uint64_t from, uint64_t to, size_t size, uint8_t *code)
{
	uint32_t word = with_distance(BRANCH, to - from, 0, JUMP_BITS);
	memcpy(code, &word, size);
	return fits(to - from, JUMP_BITS);
}

// No window needs a second instruction.
bool arch_can_fall_through(const struct insn *insn)
{
	uint32_t word = word_at(insn->bytes);
	return insn->flow == FLOW_NEXT && !is_address(word) && !is_literal_load(word);
}

bool arch_notices_step(const struct insn *insn __attribute__((unused)))
{
	return false;
}

void arch_drop_way_on(struct relocated *relocated)
{
	relocated->size -= WORD;
	relocated->point_count--;
}

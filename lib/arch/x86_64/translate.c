// The instructions of a fragment and its exits. Nothing is written to the program's stack but what it would write
// itself: registers are saved in the bank, which the gs base leads to.
#include "arch/x86_64/emitter.h"
#include "arch/x86_64/flags.h"
#include "rex2.h"

#include <sys/reg.h>
#include <sys/syscall.h>

static uint64_t end_of(const struct insn *insn)
{
	return insn->address + insn->size;
}

static uint64_t operand_address(const struct insn *insn)
{
	int32_t distance;
	memcpy(&distance, insn->bytes + insn->relative_at, sizeof distance);
	return end_of(insn) + (uint64_t)(int64_t)distance;
}

static void note_run(struct emitter *e, size_t index, uint64_t pc)
{
	e->now.path.length = e->source.shape->is_uncounted ? 0 : (uint8_t)(index + 1);
	e->now.pc = pc;
	e->now.crossed = false;
}

static size_t add_exit(struct emitter *e, struct fragment_exit exit)
{
	e->layout.exits[e->layout.exit_count] = exit;
	return BANK(counters) + (e->source.shape->first_counter + e->layout.exit_count++) * sizeof(uint64_t);
}

// Where the flags matter, it goes through rcx.
static void emit_add(struct emitter *e, size_t offset, uint8_t amount, bool keeps_flags)
{
	if (amount && keeps_flags) {
		emit_in_bank(e, LOAD, CX, offset);
		EMIT(e, WIDE, LEA, 0x49, amount);
		emit_in_bank(e, STORE, CX, offset);
	} else if (amount) {
		emit_in_bank(e, 0x83, 0, offset);
		emit_number(e, amount, 1);
	}
	e->now.counted++;
}

static void emit_counting(struct emitter *e, uint64_t target, bool keeps_flags)
{
	struct fragment_path path = e->now.path;
	bool has_totals = e->source.shape->keeps_totals;
	uint8_t branches = 0;
	for (size_t i = 0; i < path.length; i++)
		branches += insn_is_branch(&e->source.insns[i]);
	struct fragment_exit exit = { .path = path, .target = target };
	exit.path.length = e->source.shape->is_uncounted ? 1 : path.length;
	emit_add(e, add_exit(e, exit), path.length > 0, keeps_flags);
	emit_add(e, BANK(totals[WORK_INSTRUCTIONS]), has_totals ? path.length : 0, keeps_flags);
	emit_add(e, BANK(totals[WORK_BRANCHES]), has_totals ? branches : 0, keeps_flags);
}

static void emit_exit(struct emitter *e, size_t flags_bit)
{
	bool keeps_flags = !(e->source.shape->dead_flags >> flags_bit & 1);
	if (keeps_flags)
		emit_save(e, CX);
	emit_counting(e, e->now.pc, keeps_flags);
	if (keeps_flags)
		emit_restore(e, CX);
	e->layout.exits[e->layout.exit_count - 1].link = emit_link(e);
	emit_trap(e, TRAP_UNTRANSLATED);
}

// With the target in rdx, and rcx saved.
static void emit_indirect_exit(struct emitter *e, size_t index)
{
	note_run(e, index, 0);
	e->now.pc_is_looked_up = true;
	emit_counting(e, 0, true);
	emit_constant(e, CX, e->source.lookup / sizeof(uint64_t));
	EMIT(e, 0x66, STORE, 0xd1, 0xff, 0x24, 0xcd, 0, 0, 0, 0); // mov %dx,%cx; jmp *(,%rcx,8)
}

static void emit_target(struct emitter *e, const struct insn *insn)
{
	uint8_t last_prefix = insn->opcode_at ? insn->bytes[insn->opcode_at - 1] : 0;
	const uint8_t *modrm = insn->bytes + insn->operand_at;
	if (insn->relative_at)
		emit_constant(e, DX, operand_address(insn));
	begin_instruction(e);
	for (size_t i = 0; i < insn->opcode_at; i++)
		if (insn->bytes[i] == 0x64 || insn->bytes[i] == 0x67)
			emit_number(e, insn->bytes[i], 1);
	if (insn->relative_at) {
		emit_bytes(e, (const uint8_t[]){ WIDE, LOAD, 0x12 }, 3); // mov (%rdx),%rdx
		return;
	}
	uint8_t rex = (last_prefix & 0xf0) == 0x40 ? (uint8_t)(WIDE | (last_prefix & 3)) : WIDE;
	uint8_t payload = rex2_payload(insn) & (REX2_BASE | REX2_INDEX);
	if (payload)
		emit_bytes(e, (const uint8_t[]){ REX2, payload | REX2_W }, 2);
	else
		emit_number(e, rex, 1);
	emit_bytes(e, (const uint8_t[]){ LOAD, (uint8_t)((*modrm & 0xc7) | DX << 3) }, 2);
	emit_bytes(e, modrm + 1, insn->size - insn->operand_at - 1U);
}

static void emit_indirect(struct emitter *e, size_t index)
{
	const struct insn *insn = &e->source.insns[index];
	uint16_t popped = 0;
	emit_save(e, CX);
	emit_save(e, DX);
	if (insn->flow != FLOW_RETURN) {
		emit_target(e, insn);
	} else if (insn->bytes[insn->opcode_at] == 0xc3) {
		EMIT(e, 0x5a); // pop %rdx
	} else {
		memcpy(&popped, insn->bytes + insn->opcode_at + 1, sizeof popped);
		EMIT(e, WIDE, LOAD, 0x14, 0x24, WIDE, LEA, 0xa4, 0x24); // mov (%rsp),%rdx; lea popped+8(%rsp),%rsp
		emit_number(e, popped + sizeof(uint64_t), sizeof(uint32_t));
	}
	if (insn->flow == FLOW_INDIRECT_CALL) {
		emit_constant(e, CX, end_of(insn));
		EMIT(e, 0x51); // push %rcx
	}
	emit_indirect_exit(e, index);
}

// The callee sees the original return address.
static void emit_call(struct emitter *e, size_t index)
{
	const struct insn *insn = &e->source.insns[index];
	EMIT(e, 0xff, 0x35); // push constant(%rip)
	size_t constant = emit_distance(e);
	note_run(e, index, insn->target);
	emit_exit(e, index);
	while (e->layout.size % sizeof(uint64_t)) // The program may have alignment checked.
		emit_number(e, TRAP, 1);
	aim_here(e, constant);
	emit_number(e, end_of(insn), sizeof(uint64_t));
}

// The data is out of reach from here, so a register that the instruction does not name takes its address.
static void emit_relative(struct emitter *e, size_t index)
{
	struct insn insn = e->source.insns[index];
	uint8_t *opcode = insn.bytes + insn.opcode_at, *modrm = insn.bytes + insn.operand_at;
	uint8_t *rex = insn.opcode_at && (opcode[-1] & 0xf0) == 0x40 ? opcode - 1 : NULL;
	bool has_long_escape = (*opcode == 0xc4 || *opcode == 0x62 || *opcode == 0x8f) && modrm > opcode + 1;
	unsigned named = *modrm >> 3 & 7, base = SI;
	unsigned also_named =
		has_long_escape || *opcode == 0xc5 ? (uint8_t)~opcode[1 + has_long_escape] >> 3 & 7U : named;
	if (*opcode == LEA && insn.opcode_at == 1 && rex && *rex & 8) {
		emit_constant(e, named | (*rex & 4U) << 1, operand_address(&insn));
		note_run(e, index, end_of(&insn));
		return;
	}
	while (base == named || base == also_named)
		base = base == SI ? DI : BX;
	if (*opcode == 0x62)
		opcode[1] &= 0xf7; // APX's fifth bit of the base, which unlike the fourth is not inverted.
	if (has_long_escape)
		opcode[1] |= 0x20;
	else if (*opcode == REX2)
		opcode[1] &= (uint8_t)~REX2_BASE;
	else if (rex)
		*rex &= 0xfe;
	*modrm = (uint8_t)(named << 3 | base);
	emit_save(e, base);
	emit_constant(e, base, operand_address(&insn));
	begin_instruction(e);
	emit_bytes(e, insn.bytes, insn.relative_at);
	emit_bytes(e, insn.bytes + insn.relative_at + 4, insn.size - insn.relative_at - 4U);
	note_run(e, index, end_of(&insn));
	emit_restore(e, base);
}

static void emit_copy(struct emitter *e, size_t index)
{
	begin_instruction(e);
	emit_bytes(e, e->source.insns[index].bytes, e->source.insns[index].size);
	note_run(e, index, end_of(&e->source.insns[index]));
}

// The steps are what rcx has lost.
static void emit_repeated(struct emitter *e, size_t index)
{
	size_t counter = add_exit(e, (struct fragment_exit){ .path = { (uint8_t)(index + 1), .are_steps = true } });
	emit_in_bank(e, STORE, CX, BANK(saved[SAVED_REPEATS]));
	e->now.repeated = (uint8_t)index;
	e->now.steps = 2;
	emit_copy(e, index);
	emit_save(e, AX);
	emit_save(e, DX);
	emit_in_bank(e, LOAD, AX, BANK(saved[SAVED_REPEATS]));
	EMIT(e, WIDE, STORE, 0xca, WIDE, 0xf7, 0xd2, WIDE, LEA, 0x54, 0x10, 1); // %rdx = %rax + ~%rcx + 1
	for (; e->now.steps; e->now.steps--) {
		size_t offset = e->now.steps == 2 ? counter : BANK(totals[WORK_REP_STEPS]);
		if (e->now.steps == 1 && !e->source.shape->keeps_totals)
			continue;
		emit_in_bank(e, LOAD, AX, offset);
		EMIT(e, WIDE, LEA, 0x04, 0x10);
		emit_in_bank(e, STORE, AX, offset);
	}
	emit_restore(e, AX);
	emit_restore(e, DX);
}

// The instruction overwrites rcx, with the address after it.
static void emit_syscall(struct emitter *e, size_t index)
{
	static const int watched[] = { SYS_rt_sigreturn,  SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_mprotect,
				       SYS_pkey_mprotect, SYS_mmap,	    SYS_munmap,		SYS_mremap,
				       SYS_execve,	  SYS_arch_prctl,   SYS_prctl };
	enum { TEST_SIZE = 8 };
	for (size_t i = 0; i < COUNT_OF(watched); i++) {
		EMIT(e, LEA, 0x88); // lea -number(%rax),%ecx
		emit_number(e, -(uint64_t)watched[i], sizeof(uint32_t));
		EMIT(e, JRCXZ, (uint8_t)((COUNT_OF(watched) - 1 - i) * TEST_SIZE + SHORT_JUMP_SIZE));
	}
	EMIT(e, 0xeb, 1);
	emit_trap(e, TRAP_SYSCALL);
	e->layout.syscall = e->layout.size;
	emit_copy(e, index);
	e->layout.past_syscall = e->layout.size;
	e->now.in_syscall = true;
	emit_constant(e, CX, e->now.pc);
	e->now.in_syscall = false;
}

static bool is_conditional_jump(const struct insn *insn)
{
	return insn->bytes[insn->opcode_at] < 0xc7;
}

// Returns the distance that is to lead to the other way. With `reversed`, that is the way on.
static size_t emit_branch(struct emitter *e, size_t index, bool reversed)
{
	const struct insn *insn = &e->source.insns[index];
	const uint8_t *opcode = insn->bytes + insn->opcode_at;
	if (is_conditional_jump(insn)) {
		EMIT(e, 0x0f, (uint8_t)(0x80 | ((opcode[*opcode == 0x0f] & 15) ^ reversed)));
	} else if (*opcode == 0xc7) {
		EMIT(e, 0xc7, 0xf8); // xbegin
	} else {		     // loop and jrcxz have no long form.
		begin_instruction(e);
		emit_bytes(e, insn->bytes, insn->size - 1U);
		emit_number(e, SHORT_JUMP_SIZE, 1);
		note_run(e, index, end_of(insn));
		EMIT(e, 0xeb, JUMP_SIZE);
		e->now.pc = insn->target;
		e->now.path.taken = true;
		EMIT(e, JUMP);
	}
	note_run(e, index, reversed ? insn->target : end_of(insn));
	e->now.path.taken = reversed;
	return emit_distance(e);
}

struct side_exit {
	size_t index, distance;
	bool taken;
};

// Returns whether control can come to the end of it.
static bool emit_instruction(struct emitter *e, size_t index)
{
	const struct insn *insn = &e->source.insns[index];
	if (insn->flow == FLOW_JUMP) {
		note_run(e, index, insn->target);
		emit_exit(e, index);
	} else if (insn->flow == FLOW_CALL) {
		emit_call(e, index);
	} else if (insn_is_branch(insn)) {
		emit_indirect(e, index);
	} else if (insn->flow == FLOW_SYSCALL) {
		emit_syscall(e, index);
	} else if (arch_is_repeated(insn)) {
		emit_repeated(e, index);
	} else if (insn->relative_at) {
		emit_relative(e, index);
	} else {
		emit_copy(e, index);
	}
	return !insn_is_branch(insn);
}

// A last branch that leads backwards is likely to be taken, so that way is the straight one.
static void emit_fragment(struct emitter *e)
{
	const struct insn *insns = e->source.insns;
	struct side_exit sides[MAX_FRAGMENT_EXITS];
	size_t side_count = 0, count = e->source.count;
	bool goes_on = true;
	emit_prologue(e);
	for (size_t i = 0; i < count; i++) {
		if (insns[i].flow != FLOW_BRANCH) {
			goes_on = emit_instruction(e, i);
			continue;
		}
		bool reversed = i + 1 == count && insns[i].target <= insns[i].address && is_conditional_jump(&insns[i]);
		sides[side_count++] = (struct side_exit){ i, emit_branch(e, i, reversed), !reversed };
	}
	if (goes_on)
		emit_exit(e, count - e->now.path.taken);
	for (const struct side_exit *side = sides; side < sides + side_count; side++) {
		e->now = (struct fragment_place){ .path.taken = side->taken };
		note_run(e, side->index, side->taken ? insns[side->index].target : end_of(&insns[side->index]));
		aim_here(e, side->distance);
		emit_exit(e, side->index + !side->taken);
	}
}

struct fragment_layout arch_write_fragment(struct fragment_source source, uint8_t *code)
{
	struct emitter e = { .source = source, .code = code };
	emit_fragment(&e);
	return e.layout;
}

struct fragment_place arch_fragment_place(struct fragment_source source, size_t offset)
{
	uint8_t code[FRAGMENT_MAX_SIZE];
	struct emitter e = { .source = source, .code = code, .sought = offset };
	emit_fragment(&e);
	return e.found;
}

struct fragment_place arch_unlisted_place(void)
{
	return (struct fragment_place){ .trap = TRAP_UNLISTED, .saved = 1 << CX | 1 << DX, .pc_is_looked_up = true };
}

uint64_t arch_leave_fragment(const struct fragment_place *place, const struct bank *bank, struct regs *regs)
{
	static const uint8_t words[] = { [AX] = RAX, [CX] = RCX, [DX] = RDX, [BX] = RBX, [SI] = RSI, [DI] = RDI };
	regs->words[RIP] = place->pc_is_looked_up ? regs->words[RDX] : place->pc;
	for (unsigned reg = 0; reg < COUNT_OF(words); reg++) {
		if (!(place->saved >> reg & 1))
			continue;
		if (reg == SAVED_FLAGS)
			regs->words[EFLAGS] = with_saved_flags(regs->words[EFLAGS], bank->saved[reg]);
		else
			regs->words[words[reg]] = bank->saved[reg];
	}
	if (place->in_syscall)
		regs->words[RCX] = place->pc;
	return place->steps ? bank->saved[SAVED_REPEATS] - regs->words[RCX] : 0;
}

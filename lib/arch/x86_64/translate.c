// The instructions of a fragment and its exits. Nothing is written to the program's stack but what it would write
// itself: registers are saved in the thread's block, which the gs base leads to.
#include "arch/x86_64/emitter.h"
#include "arch/x86_64/flags.h"
#include "rex2.h"

#include <signal.h>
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
	e->now.path = (struct fragment_path){ .length = (uint8_t)(index + 1) };
	e->now.pc = pc;
	e->now.crossed = false;
}

static void emit_recorded_sp(struct emitter *e)
{
	emit_trace_pointer(e);
	EMIT(e, 0x41, STORE, 0x63, sizeof(uint32_t)); // mov %esp,4(%r11)
}

// The rest of the record has been written.
static struct fragment_exit *emit_record(struct emitter *e, enum record_kind kind)
{
	size_t size = sizeof(uint64_t) * (e->plan.length ? e->plan.length : kind == RECORD_REPEAT ? 2U : 1U);
	struct fragment_exit *exit = &e->layout.exits[e->layout.exit_count++];
	*exit = (struct fragment_exit){ .path = e->now.path, .kind = (uint8_t)kind, .target = e->now.pc };
	emit_trace_pointer(e);
	emit_record_head(e, e->source.shape->first_path + (uint32_t)e->layout.exit_count, kind, e->plan.length);
	e->now.is_recorded = true;
	e->now.is_repeating = false;
	EMIT(e, 0x4d, LEA, size <= INT8_MAX ? 0x5b : 0x9b); // lea size(%r11),%r11
	emit_number(e, size, size <= INT8_MAX ? 1 : sizeof(uint32_t));
	return exit;
}

// Makes rcx 0 if the trace is full, and leaves the flags alone: the distance to the limit is then not negative.
static void emit_room_left(struct emitter *e)
{
	emit_in_block(e, LOAD, CX, BLOCK(negated_limit));
	EMIT(e, 0x4a, LEA, 0x0c, 0x19, WIDE, 0x0f, 0xc9, 0x0f, 0xb6,
	     0xc9); // lea (%rcx,%r11),%rcx; bswap; movzbl %cl,%ecx
}

// `bit` is the exit's in the shape's masks.
static void emit_exit(struct emitter *e, size_t bit, enum record_kind kind)
{
	const struct fragment_shape *shape = e->source.shape;
	uint64_t start = e->source.insns->address;
	// A simulation's record may be longer than the slack allows for so short a way forwards.
	bool checks =
		exit_checks_limit(start, e->now.pc) ||
		e->plan.length * sizeof(uint64_t) > (e->now.pc - start) * (TRACE_SLACK / 2 >> UNCHECKED_CODE_BITS);
	bool compares = checks && shape->dead_flags >> bit & 1;
	if (kind == RECORD_PLAIN && shape->leaves_function >> bit & 1) {
		emit_recorded_sp(e);
		kind = RECORD_JUMP;
	}
	struct fragment_exit *exit = emit_record(e, kind);
	size_t if_full = 0;
	if (compares) {
		emit_in_block(e, COMPARE, TRACE, BLOCK(limit));
	} else if (checks) {
		emit_save(e, CX);
		emit_room_left(e);
		EMIT(e, JRCXZ, 0);
		if_full = e->layout.size;
		emit_restore(e, CX);
	}
	exit->link = emit_link(e, compares);
	e->now.saved |= if_full ? 1 << CX : 0;
	if (if_full)
		e->code[if_full - 1] = (uint8_t)(e->layout.size - if_full);
	emit_request(e);
}

// With the target in rdx, and rcx saved.
static void emit_indirect_exit(struct emitter *e, size_t index, enum record_kind kind)
{
	enum { LOOKUP_CODE_SIZE = 20 };
	note_run(e, index, 0);
	e->now.pc_is_looked_up = true;
	emit_record(e, kind);
	emit_room_left(e);
	EMIT(e, JRCXZ, LOOKUP_CODE_SIZE);
	emit_constant(e, CX, e->source.lookup / sizeof(uint64_t));
	EMIT(e, 0x66, STORE, 0xd1, 0xff, 0x24, 0xcd, 0, 0, 0, 0); // mov %dx,%cx; jmp *(,%rcx,8)
	emit_request(e);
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
	bool is_in_stub = e->return_distance;
	if (!is_in_stub)
		emit_recorded_sp(e);
	if (arch_names_trace_pointer(insn))
		emit_yield_trace_pointer(e);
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
	if (e->plan.target_at)
		emit_recorded_word(e, DX, e->plan.target_at);
	if (insn->flow == FLOW_INDIRECT_CALL) {
		emit_constant(e, CX, e->layout.return_address = end_of(insn));
		EMIT(e, 0x51); // push %rcx
	}
	emit_indirect_exit(e, index,
			   insn->flow == FLOW_RETURN			    ? RECORD_RETURN
			   : insn->flow == FLOW_INDIRECT_CALL || is_in_stub ? RECORD_CALL
									    : RECORD_JUMP);
}

// The callee sees the original return address.
static void emit_call(struct emitter *e, size_t index)
{
	const struct insn *insn = &e->source.insns[index];
	emit_recorded_sp(e);
	EMIT(e, 0xff, 0x35); // push constant(%rip)
	e->return_distance = emit_distance(e);
	e->layout.return_address = end_of(insn);
	note_run(e, index, insn->target);
	if (index + 1 == e->source.count)
		emit_exit(e, index, RECORD_CALL);
}

static void emit_return_constant(struct emitter *e)
{
	while (e->layout.size % sizeof(uint64_t)) // The program may have alignment checked.
		emit_number(e, TRAP, 1);
	aim_here(e, e->return_distance);
	emit_number(e, e->layout.return_address, sizeof(uint64_t));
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
	emit_in_block(e, STORE, CX, BLOCK(saved[SAVED_REPEATS]));
	e->now.is_repeating = true;
	emit_copy(e, index);
	emit_trace_pointer(e);
	emit_save(e, AX);
	emit_save(e, DX);
	emit_in_block(e, LOAD, AX, BLOCK(saved[SAVED_REPEATS]));
	EMIT(e, WIDE, STORE, 0xca, WIDE, 0xf7, 0xd2, WIDE, LEA, 0x54, 0x10, 1); // %rdx = %rax + ~%rcx + 1
	EMIT(e, 0x49, STORE, 0x53, sizeof(struct record));			// mov %rdx,8(%r11)
	emit_restore(e, AX);
	emit_restore(e, DX);
	emit_exit(e, index + 1, RECORD_REPEAT);
}

static size_t emit_jump_if_syscall(struct emitter *e, int number)
{
	EMIT(e, LEA, 0x88); // lea -number(%rax),%ecx
	emit_number(e, -(uint64_t)number, sizeof(uint32_t));
	return emit_short_jump(e, JRCXZ);
}

// Goes on to the next instruction if perforate must see the call. Those of malloc and swapcontext need no stop: an mmap
// without MAP_FIXED, and setting the signal mask to what it is. Otherwise it takes one of the jumps that it lists.
static size_t emit_syscall_tests(struct emitter *e, size_t *passes)
{
	static const int watched[] = { SYS_rt_sigreturn,  SYS_rt_sigaction, SYS_mprotect,
				       SYS_pkey_mprotect, SYS_munmap,	    SYS_mremap,
				       SYS_execve,	  SYS_arch_prctl,   SYS_prctl };
	size_t stops[COUNT_OF(watched) + 2], stop_count = 0, count = 0;
	size_t maps = emit_jump_if_syscall(e, SYS_mmap), masks = emit_jump_if_syscall(e, SYS_rt_sigprocmask);
	for (size_t i = 0; i < COUNT_OF(watched); i++)
		stops[stop_count++] = emit_jump_if_syscall(e, watched[i]);
	passes[count++] = emit_short_jump(e, SHORT_JUMP);
	aim_short_here(e, maps);
	EMIT(e, 0x42, LEA, 0x0c, 0xd5, 0, 0, 0, 0, 0x0f, 0xbe, 0xc9, 0x0f, 0xb6, 0xcd); // bit 4 of r10, spread over cl
	passes[count++] = emit_short_jump(e, JRCXZ);
	stops[stop_count++] = emit_short_jump(e, SHORT_JUMP);
	aim_short_here(e, masks);
	EMIT(e, LEA, 0x4f, (uint8_t)-SIG_SETMASK, JRCXZ, SHORT_JUMP_SIZE); // lea -SIG_SETMASK(%rdi),%ecx
	stops[stop_count++] = emit_short_jump(e, SHORT_JUMP);
	EMIT(e, WIDE, STORE, 0xf1); // mov %rsi,%rcx
	passes[count++] = emit_short_jump(e, JRCXZ);
	e->now.reads_argument = true;
	EMIT(e, 0x4c, LOAD, 0x1e); // mov (%rsi),%r11
	e->now.reads_argument = false;
	emit_in_block(e, LOAD, CX, BLOCK(negated_signal_mask));
	EMIT(e, 0x4a, LEA, 0x0c, 0x19); // lea (%rcx,%r11),%rcx
	passes[count++] = emit_short_jump(e, JRCXZ);
	while (stop_count)
		aim_short_here(e, stops[--stop_count]);
	return count;
}

// The instruction overwrites r11, and rcx with the address after it.
static void emit_syscall(struct emitter *e, size_t index)
{
	size_t passes[4], count = emit_syscall_tests(e, passes);
	emit_trap(e, TRAP_SYSCALL);
	while (count)
		aim_short_here(e, passes[--count]);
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
	uint16_t saved, record_length;
};

// Returns whether control can come to the end of it.
static bool emit_instruction(struct emitter *e, size_t index)
{
	const struct insn *insn = &e->source.insns[index];
	if (!insn_is_branch(insn) && arch_names_trace_pointer(insn))
		emit_yield_trace_pointer(e);
	if (insn->flow == FLOW_JUMP) {
		note_run(e, index, insn->target);
		if (index + 1 == e->source.count)
			emit_exit(e, index, RECORD_PLAIN);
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
	return !insn_is_branch(insn) && !arch_is_repeated(insn);
}

// The likely way of a branch is the straight one.
static void emit_fragment(struct emitter *e)
{
	const struct insn *insns = e->source.insns;
	struct side_exit sides[MAX_FRAGMENT_EXITS];
	size_t side_count = 0, count = e->source.count;
	bool goes_on = true;
	e->plan.line = e->source.shape->simulated_line;
	emit_prologue(e);
	for (size_t i = 0; i < count; i++) {
		if (e->plan.line)
			emit_addresses(e, &insns[i]);
		if (insns[i].flow != FLOW_BRANCH) {
			goes_on = emit_instruction(e, i);
			continue;
		}
		bool reversed = e->source.shape->followed >> i & 1;
		sides[side_count++] =
			(struct side_exit){ i, emit_branch(e, i, reversed), !reversed, e->now.saved, e->plan.length };
	}
	if (goes_on)
		emit_exit(e, count - e->now.path.taken, RECORD_PLAIN);
	for (const struct side_exit *side = sides; side < sides + side_count; side++) {
		e->now = (struct fragment_place){ .saved = side->saved };
		note_run(e, side->index, side->taken ? insns[side->index].target : end_of(&insns[side->index]));
		e->now.path.taken = side->taken;
		e->plan.length = side->record_length;
		aim_here(e, side->distance);
		emit_exit(e, side->index + (!side->taken && side->index + 1 == count), RECORD_PLAIN);
	}
	if (e->return_distance)
		emit_return_constant(e);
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

uint64_t arch_leave_fragment(const struct fragment_place *place, const struct thread_block *block, struct regs *regs)
{
	static const uint8_t words[] = {
		[AX] = RAX, [CX] = RCX, [DX] = RDX, [BX] = RBX, [SI] = RSI, [DI] = RDI, [TRACE] = R11
	};
	regs->words[RIP] = place->pc_is_looked_up ? regs->words[RDX] : place->pc;
	for (unsigned reg = 0; reg < COUNT_OF(words); reg++) {
		if (!(place->saved >> reg & 1))
			continue;
		if (reg == SAVED_FLAGS)
			regs->words[EFLAGS] = with_saved_flags(regs->words[EFLAGS], block->saved[reg]);
		else
			regs->words[words[reg]] = block->saved[reg];
	}
	if (place->in_syscall)
		regs->words[RCX] = place->pc;
	return place->is_repeating ? block->saved[SAVED_REPEATS] - regs->words[RCX] : 0;
}

uint64_t arch_trace_pointer(const struct fragment_place *place, const struct thread_block *block,
			    const struct regs *regs)
{
	return place->saved >> TRACE & 1 ? regs->words[R11] : block->saved[SAVED_TRACE];
}

void arch_enter_fragment(bool is_at_syscall, uint64_t trace, struct thread_block *block, struct regs *regs)
{
	block->saved[SAVED_TRACE] = trace;
	block->saved[TRACE] = regs->words[R11];
	if (!is_at_syscall)
		regs->words[R11] = trace;
}

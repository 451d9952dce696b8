// No register is free to point at the ring, so a stub looks the thread pointer up in a directory. It saves five
// registers and the flags on the stack, and has no branch but those over its traps.
#include "arch/stub.h"

#include "arch/aarch64/encoding.h"

#include <linux/perf_event.h>
#include <ucontext.h>

enum { RING, RECORD, X2, X3, X4, SAVED_REGISTERS, FRAME_POINTER = 29, FRAME = 48 };
enum { EQUAL, NOT_EQUAL, LOWER = 3, NEGATIVE };
enum system_register {
	NZCV = 0xda10,
	TPIDR = 0xde82,
	CNTVCT = 0xdf02,
	PMSELR = 0xdce5,
	PMCCNTR = 0xdce8,
	PMXEVCNTR = 0xdcea
};
enum { CYCLE_COUNTER_INDEX = 32, ADDRESS_BITS = 48 };
#define ISB UINT32_C(0xd5033fdf)

// Operations on three registers, the last of which may be shifted.
#define ADD UINT32_C(0x8b000000)
#define SUB UINT32_C(0xcb000000)
#define SUBS UINT32_C(0xeb000000)
#define SUBS_32 UINT32_C(0x6b000000)
#define ORR UINT32_C(0xaa000000)
#define ORN UINT32_C(0xaa200000)
#define EOR UINT32_C(0xca000000)
#define LSLV UINT32_C(0x9ac02000)
#define ASRV UINT32_C(0x9ac02800)
#define LOAD_INDEXED UINT32_C(0xf8607800)
#define LEFT(bits) ((uint32_t)(bits) << 10)
#define RIGHT(bits) (UINT32_C(1) << 22 | (uint32_t)(bits) << 10)
#define CSEL(condition) (UINT32_C(0x9a800000) | (uint32_t)(condition) << 12)
#define CSINC(condition) (UINT32_C(0x9a800400) | (uint32_t)(condition) << 12)

#define HEADER(member) offsetof(struct ring_header, member)
#define IN_RECORD(member) offsetof(struct ring_record, member)
#define IN_PAGE(member) offsetof(struct perf_event_mmap_page, member)

struct writer {
	uint8_t *code;
	struct stub_layout layout;
	size_t traps;
};

static void put(struct writer *w, uint32_t word)
{
	memcpy(w->code + w->layout.size, &word, sizeof word);
	w->layout.size += WORD;
}

static void put_operation(struct writer *w, uint32_t operation, unsigned to, unsigned left, unsigned right)
{
	put(w, operation | right << 16 | left << 5 | to);
}

static void put_add(struct writer *w, unsigned to, unsigned from, int amount)
{
	put(w, (amount < 0 ? 0xd1000000 : 0x91000000) | (uint32_t)abs(amount) << 10 | from << 5 | to);
}

static void put_compare(struct writer *w, unsigned reg, uint32_t constant)
{
	put(w, 0xf100001f | constant << 10 | reg << 5);
}

static void put_low_bits(struct writer *w, unsigned reg, unsigned bits)
{
	put(w, 0x92400000 | (bits - 1) << 10 | reg << 5 | reg);
}

static void put_constant(struct writer *w, unsigned reg, uint64_t value, unsigned halves)
{
	for (unsigned i = 0; i < halves; i++)
		put(w, (i ? 0xf2800000 : 0xd2800000) | i << 21 | (uint32_t)(uint16_t)(value >> 16 * i) << 5 | reg);
}

static void put_load(struct writer *w, unsigned reg, unsigned base, size_t offset, size_t size)
{
	put(w, 0x39400000 | (uint32_t)__builtin_ctzl(size) << 30 | (uint32_t)(offset / size) << 10 | base << 5 | reg);
}

static void put_store(struct writer *w, unsigned reg, unsigned base, size_t offset, size_t size)
{
	put(w, 0x39000000 | (uint32_t)__builtin_ctzl(size) << 30 | (uint32_t)(offset / size) << 10 | base << 5 | reg);
}

static void put_read(struct writer *w, unsigned reg, enum system_register which)
{
	put(w, 0xd5200000 | (uint32_t)which << 5 | reg);
}

static void put_write(struct writer *w, enum system_register which, unsigned reg)
{
	put(w, 0xd5000000 | (uint32_t)which << 5 | reg);
}

// A field of the page at `page` in the ring.
static void put_page_load(struct writer *w, unsigned reg, size_t page, size_t offset, size_t size)
{
	put(w, 0x91400000 | (uint32_t)(page >> 12) << 10 | RING << 5 | reg);
	put_load(w, reg, reg, offset, size);
}

static void put_trap_unless(struct writer *w, unsigned condition)
{
	put(w, 0x54000040 | condition);
	w->layout.traps[w->traps++] = w->layout.size;
	put(w, BRK);
}

// Leaves in x4 the flags that tell the way of the site's branch; for one that tests a register, those of that test.
static void put_opening(struct writer *w, struct stub_request request)
{
	uint32_t branch = word_at(request.branch), tested = field(branch, 0, 5);
	put(w, 0xa9bd07e0); // stp x0, x1, [sp, #-48]!
	put(w, 0xa9010fe2); // stp x2, x3, [sp, #16]
	put_read(w, RING, NZCV);
	put(w, 0xa90203e4); // stp x4, x0, [sp, #32]
	w->layout.all_saved = w->layout.size;
	if (!request.needs_flags)
		return;
	if (tested == RING && !is_flag_branch(branch))
		put_load(w, RING, SP, 0, 8);
	if (is_zero_branch(branch))
		put_operation(w, branch >> 31 ? SUBS : SUBS_32, ZERO, tested, ZERO);
	else if (is_bit_branch(branch))
		put(w, 0xf240001f | (-tested_bit(branch) & 63) << 16 | tested << 5); // tst
	put_read(w, X4, NZCV);
}

bool arch_recorded_branch_taken(const struct insn *insn, uint32_t flags)
{
	uint32_t word = word_at(insn->bytes);
	struct regs regs = { .words[PSTATE] = flags };
	if (insn->flow != FLOW_BRANCH || is_flag_branch(word))
		return arch_branch_taken(insn, &regs);
	return field(flags, 30, 1) != field(word, 24, 1);
}

bool arch_can_record_branch(const struct insn *insn)
{
	(void)insn;
	return true;
}

static void put_finding(struct writer *w, struct stub_request request)
{
	put_read(w, X3, TPIDR);
	put_operation(w, EOR | RIGHT(DIRECTORY_BITS), X2, X3, X3);
	put_operation(w, EOR | RIGHT(2 * DIRECTORY_BITS - 1), X2, X2, X3);
	put_low_bits(w, X2, DIRECTORY_BITS);
	put_constant(w, RING, request.zone - DIRECTORY_SIZE, 3);
	put_operation(w, ADD | LEFT(4), RING, RING, X2);
	put(w, 0xa9400002); // ldp x2, x0, [x0]
	put_operation(w, ORN, X3, ZERO, X3);
	put_operation(w, SUBS, ZERO, X2, X3);
	put_trap_unless(w, EQUAL);
	put_add(w, X2, SP, FRAME);
	put_load(w, X3, RING, HEADER(stack_start), 8);
	put_operation(w, SUB, X2, X2, X3);
	put_load(w, X3, RING, HEADER(stack_size), 8);
	put_operation(w, SUBS, ZERO, X2, X3);
	put_trap_unless(w, LOWER);
	put_load(w, RECORD, RING, HEADER(next), 8);
}

static size_t core_page(size_t index)
{
	return RING_CORE_PAGES + index * RING_COUNTER_SIZE;
}

static void put_sum_of_locks(struct writer *w, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		put_page_load(w, i ? X3 : X2, core_page(i), IN_PAGE(lock), 4);
		if (i)
			put_operation(w, ADD, X2, X2, X3);
	}
}

// The cycle counter cannot be selected, so both it and the selected one are read.
static void put_core_count(struct writer *w, struct stub_request request, size_t index)
{
	put_page_load(w, X2, core_page(index), IN_PAGE(index), 4);
	put_add(w, X2, X2, -1);
	put_compare(w, X2, CYCLE_COUNTER_INDEX - 1);
	put_operation(w, CSEL(LOWER), X2, X2, ZERO);
	put_write(w, PMSELR, X2);
	put(w, ISB);
	w->layout.reads[index] = w->layout.size;
	put_read(w, X2, PMXEVCNTR);
	put_read(w, X3, PMCCNTR);
	put_operation(w, CSEL(LOWER), X2, X2, X3);
	put_page_load(w, X3, core_page(index), IN_PAGE(pmc_width), 2);
	put_operation(w, SUB, X3, ZERO, X3);
	put_operation(w, LSLV, X2, X2, X3);
	put_operation(w, ASRV, X2, X2, X3);
	put_page_load(w, X3, core_page(index), IN_PAGE(offset), 8);
	put_operation(w, ADD, X2, X2, X3);
	put_store(w, X2, RECORD, ring_record_size(request.counters, index), 8);
}

// By the protocol of perf_event_mmap_page, with a trap in place of a second try. While the group is off its counters,
// reading them would be an illegal instruction.
static void put_core_counts(struct writer *w, struct stub_request request)
{
	put_sum_of_locks(w, request.core_counters);
	put_add(w, X4, X2, 0);
	put_page_load(w, X2, core_page(0), IN_PAGE(index), 4);
	put_compare(w, X2, 0);
	put_trap_unless(w, NOT_EQUAL);
	for (size_t i = 0; i < request.core_counters; i++)
		put_core_count(w, request, i);
	put_page_load(w, X2, core_page(0), IN_PAGE(time_enabled), 8);
	put_page_load(w, X3, core_page(0), IN_PAGE(time_running), 8);
	put_operation(w, SUB, X2, X2, X3);
	put_load(w, X3, RING, HEADER(idle_time), 8);
	put_operation(w, SUBS, ZERO, X2, X3);
	put_trap_unless(w, EQUAL);
	put_sum_of_locks(w, request.core_counters);
	put_operation(w, SUBS, ZERO, X2, X4);
	put_trap_unless(w, EQUAL);
}

// Leaves it in x4.
static void put_return_address(struct writer *w, struct stub_request request)
{
	if (request.return_is_in_register) {
		put_operation(w, ORR, X4, ZERO, LINK);
	} else {
		put_constant(w, X4, (uint64_t)(int64_t)request.return_offset + (request.uses_fp ? 0 : FRAME), 4);
		put(w, 0xf8606800 | X4 << 16 | (uint32_t)(request.uses_fp ? FRAME_POINTER : SP) << 5 |
			       X4); // ldr x4, [base, x4]
	}
	put_low_bits(w, X4, ADDRESS_BITS); // Above them may be a signature.
	put_store(w, X4, RECORD, IN_RECORD(return_address), 8);
}

static void put_recording(struct writer *w, struct stub_request request)
{
	put_store(w, X2, RECORD, IN_RECORD(sp), 4);
	put_constant(w, X2, request.id, 2);
	put_store(w, X2, RECORD, IN_RECORD(id), 4);
	if (request.needs_flags)
		put_store(w, X4, RECORD, IN_RECORD(flags), 4);
	if (request.uses_fp)
		put_store(w, FRAME_POINTER, RECORD, IN_RECORD(fp), 4);
	put(w, ISB);
	put_read(w, X2, CNTVCT);
	put_store(w, X2, RECORD, IN_RECORD(ticks), 8);
	if (request.core_counters)
		put_core_counts(w, request);
	// After the clock, so that no context switch before it goes unseen. The first counter's head stays in x2.
	for (size_t i = request.counters; i--;) {
		put_page_load(w, X2, RING_SIZE + i * RING_COUNTER_SIZE, IN_PAGE(data_head), 4);
		put_store(w, X2, RECORD, IN_RECORD(heads) + i * sizeof(uint32_t), 4);
	}
	if (request.needs_return)
		put_return_address(w, request);
	put_add(w, RECORD, RECORD, (int)ring_record_size(request.counters, request.core_counters));
	put_store(w, RECORD, RING, HEADER(next), 8);
	w->layout.recorded = w->layout.size;
}

static void put_checks(struct writer *w, struct stub_request request)
{
	put_load(w, X3, RING, HEADER(limit), 8);
	put_operation(w, SUBS, ZERO, RECORD, X3);
	put_trap_unless(w, LOWER);
	if (request.counters) {
		put_load(w, X3, RING, HEADER(switch_limit), 4);
		put_operation(w, SUBS_32, ZERO, X2, X3);
		put_trap_unless(w, NEGATIVE);
	}
	if (!request.needs_return)
		return;
	put_operation(w, EOR | RIGHT(12), X2, X4, X4); // known_return_index
	put_low_bits(w, X2, (unsigned)__builtin_ctz(KNOWN_RETURNS));
	put_add(w, RING, RING, HEADER(known_returns));
	put_operation(w, LOAD_INDEXED, X3, RING, X2);
	put_operation(w, SUBS, ZERO, X3, X4);
	put_operation(w, CSINC(EQUAL), X3, ZERO, ZERO);
	put_operation(w, EOR, X2, X2, X3);
	put_operation(w, LOAD_INDEXED, X3, RING, X2);
	put_operation(w, SUBS, ZERO, X3, X4);
	put_trap_unless(w, EQUAL);
}

uint16_t arch_stub_spill(struct stub_request request)
{
	(void)request;
	return FRAME;
}

struct stub_layout arch_write_stub(struct stub_request request, uint8_t *code)
{
	struct writer w = { .code = code, .layout.spill = FRAME };
	put_opening(&w, request);
	put_finding(&w, request);
	put_recording(&w, request);
	put_checks(&w, request);
	put(&w, 0xa94203e4); // ldp x4, x0, [sp, #32]
	put_write(&w, NZCV, RING);
	put(&w, 0xa9410fe2); // ldp x2, x3, [sp, #16]
	put(&w, 0xa8c307e0); // ldp x0, x1, [sp], #48
	return w.layout;
}

bool arch_is_stub_trap(const struct stub_layout *layout, size_t offset)
{
	for (size_t i = 0; i < COUNT_OF(layout->traps); i++)
		if (offset && layout->traps[i] == offset)
			return true;
	return false;
}

struct extra_work arch_stub_work(struct stub_request request, size_t offset)
{
	uint8_t code[STUB_MAX_SIZE];
	struct extra_work work = { 0 };
	arch_write_stub(request, code);
	for (size_t at = 0; at < offset; at += WORD) {
		work.instructions += word_at(code + at) != BRK;
		work.branches += is_flag_branch(word_at(code + at));
	}
	return work;
}

// Until all are saved, only x0 has been changed.
bool arch_leave_stub(const struct stub_layout *layout, size_t offset, const struct ring_header *ring,
		     struct word_reader memory, struct regs *regs)
{
	static const uint64_t flag_bits = UINT64_C(15) << 28;
	uint64_t frame = regs->words[SP], flags = regs->words[PSTATE];
	(void)ring;
	if (!offset)
		return false;
	for (size_t i = 0; i < (offset < layout->all_saved ? 1 : SAVED_REGISTERS); i++)
		memory.read(memory.context, frame + i * sizeof(uint64_t), &regs->words[i]);
	if (offset >= layout->all_saved)
		memory.read(memory.context, frame + SAVED_REGISTERS * sizeof(uint64_t), &flags);
	regs->words[PSTATE] = (regs->words[PSTATE] & ~flag_bits) | (flags & flag_bits);
	regs->words[SP] += FRAME;
	return offset >= layout->recorded;
}

bool arch_has_stubs(void)
{
	return true;
}

// It is granted only while kernel.perf_user_access is 1.
void arch_ask_to_read(struct perf_event_attr *attr)
{
	enum { USER_READ = 2 };
	attr->config1 |= USER_READ;
}

// The capability is shown even where access is off, so the index must tell. Stubs extend the sign themselves.
uint64_t arch_readable_bits(const struct perf_event_mmap_page *page)
{
	return page->cap_user_rdpmc && page->index && page->index <= CYCLE_COUNTER_INDEX ? UINT64_MAX : 0;
}

uint64_t arch_ticks(void)
{
	uint64_t ticks;
	__asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

uint64_t arch_block_pointer(const struct regs *regs)
{
	return regs->words[THREAD_POINTER];
}

// The thread pointer is the program's, so this changes only what perforate believes.
void arch_set_block_pointer(struct regs *regs, uint64_t ring)
{
	regs->words[THREAD_POINTER] = ring;
}

void arch_write_empty_call(struct stub_request request, uint8_t *code)
{
	struct writer w = { .code = code };
	for (int i = 0; i < 2; i++)
		w.layout.size += arch_write_stub(request, code + w.layout.size).size;
	put(&w, RET);
	__builtin___clear_cache((char *)code, (char *)code + w.layout.size);
}

void arch_run_empty_calls(const uint8_t *code, struct ring_header *ring, size_t count)
{
	uint64_t pointer = (uintptr_t)__builtin_thread_pointer();
	struct directory_entry *directory = (struct directory_entry *)((uint8_t *)ring - DIRECTORY_SIZE);
	directory[directory_index(pointer)] = (struct directory_entry){ ~pointer, (uintptr_t)ring };
	while (count--)
		((void (*)(void))(uintptr_t)code)();
}

void arch_abandon_empty_call(int signal, siginfo_t *info, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
	(void)signal;
	if (info->si_code <= 0)
		return;
	machine->pc = machine->regs[LINK];
	machine->sp += FRAME;
}

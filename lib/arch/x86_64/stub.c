// The ring is found through the gs base. A stub checks that base before it uses it, with one register that it parks
// on the stack and without touching the flags, so a program that has its own use for gs only traps.
#include "arch/stub.h"

#include "arch/x86_64/flags.h"

#include <asm/hwcap2.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/reg.h>
#include <x86intrin.h>

enum { SAVED_RAX = 0, SAVED_RDX = 8, SAVED_FLAGS = 16, SAVED_LOCKS = 24 };
enum { EAX_FIELD = 0, ECX_FIELD = 1, EDX_FIELD = 2, WIDE = 0x48, NARROW = 0x40 };
enum {
	ADD = 0x03,
	LOAD = 0x8b,
	STORE = 0x89,
	SUBTRACT = 0x2b,
	COMPARE = 0x3b,
	IF_ABOVE_OR_EQUAL = 0x83,
	IF_NOT_EQUAL = 0x85,
	IF_NOT_SIGN = 0x89
};

enum { PREFETCH_DISTANCE = 1024 };
// A stub has a trap for each reason to stop. Only the last comes after recording.
enum trap { TRAP_OTHER_GS, TRAP_OTHER_STACK, TRAP_COUNTERS_MOVED, TRAP_LATE, TRAP_COUNT };

struct writer {
	uint8_t *code;
	uint16_t size;
};

static void put(struct writer *w, const void *bytes, size_t size)
{
	memcpy(w->code + w->size, bytes, size);
	w->size += (uint16_t)size;
}

#define PUT(w, ...) put(w, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))
#define HEADER(member) offsetof(struct ring_header, member)
#define RECORD(member) ((uint8_t)offsetof(struct ring_record, member))
#define CORE_PAGE(index, member)                                                                                       \
	(RING_CORE_PAGES + (size_t)(index)*RING_COUNTER_SIZE + offsetof(struct perf_event_mmap_page, member))

static void put_32(struct writer *w, uint64_t value)
{
	put(w, &value, sizeof(uint32_t));
}

// OPCODE between a register and %gs:offset.
static void put_in_ring(struct writer *w, uint8_t width, uint8_t opcode, uint8_t reg, size_t offset)
{
	PUT(w, 0x65, width, opcode, (uint8_t)(reg << 3 | 4), 0x25);
	put_32(w, offset);
}

// OPCODE between %rcx and -spill(%rsp).
static void put_on_stack(struct writer *w, uint8_t opcode, uint16_t spill)
{
	PUT(w, WIDE, opcode, 0x8c, 0x24);
	put_32(w, -(uint64_t)spill);
}

static void put_trap_if(struct writer *w, uint8_t condition, const struct stub_layout *layout, enum trap trap)
{
	PUT(w, 0x0f, condition);
	put_32(w, (uint64_t)layout->first_trap + trap - (w->size + 4U));
}

static void put_opening(struct writer *w, uint64_t zone, struct stub_layout *layout)
{
	put_on_stack(w, STORE, layout->spill);
	layout->spilled = w->size;
	PUT(w, 0xf3, WIDE, 0x0f, 0xae, 0xc9); // rdgsbase %rcx
	PUT(w, WIDE, 0x0f, 0xc9);	      // bswap %rcx
	PUT(w, 0x8d, 0x89);		      // lea -zone(%rcx),%ecx
	put_32(w, -(uint64_t)__builtin_bswap32((uint32_t)(zone >> 32)));
	PUT(w, 0xe3, TRAP_COUNT); // jrcxz over the traps
	layout->first_trap = w->size;
	for (int i = 0; i < TRAP_COUNT; i++)
		PUT(w, 0xcc);
	put_in_ring(w, WIDE, STORE, EAX_FIELD, SAVED_RAX);
	layout->first_saved = w->size;
	put_in_ring(w, WIDE, STORE, EDX_FIELD, SAVED_RDX);
	PUT(w, 0x9f, 0x0f, 0x90, 0xc0); // lahf; seto %al
	put_in_ring(w, NARROW, STORE, EAX_FIELD, SAVED_FLAGS);
	layout->all_saved = w->size;
}

static void put_sum_of_locks(struct writer *w, size_t count)
{
	for (size_t i = 0; i < count; i++)
		put_in_ring(w, NARROW, i ? ADD : LOAD, EAX_FIELD, CORE_PAGE(i, lock));
}

// By the protocol of perf_event_mmap_page, but with a trap in place of a second try. It has no branch but that one, so
// that what it retires is always the same.
static void put_core_counts(struct writer *w, struct stub_request request, struct stub_layout *layout)
{
	put_sum_of_locks(w, request.core_counters);
	put_in_ring(w, NARROW, STORE, EAX_FIELD, SAVED_LOCKS);
	for (size_t i = 0; i < request.core_counters; i++) {
		put_in_ring(w, NARROW, LOAD, ECX_FIELD, CORE_PAGE(i, index));
		PUT(w, 0x83, 0xf9, 1, 0x83, 0xd1, 0xff); // cmp $1,%ecx; adc $-1,%ecx: one less, unless it is 0
		PUT(w, 0x0f, 0xae, 0xe8);		 // lfence
		layout->reads[i] = w->size;
		PUT(w, 0x0f, 0x33, WIDE, 0xc1, 0xe2, 32, WIDE, 0x09, 0xd0); // rdpmc; shl $32,%rdx; or %rdx,%rax
		put_in_ring(w, WIDE, ADD, EAX_FIELD, CORE_PAGE(i, offset));
		put_in_ring(w, WIDE, LOAD, ECX_FIELD, HEADER(next));
		PUT(w, WIDE, STORE, 0x41, (uint8_t)ring_record_size(request.counters, i));
	}
	put_in_ring(w, NARROW, LOAD, EAX_FIELD, CORE_PAGE(0, index));
	PUT(w, 0x83, 0xf8, 1, 0x19, 0xc0); // cmp $1,%eax; sbb %eax,%eax: not 0 while the group is off its counters
	put_in_ring(w, WIDE, LOAD, EDX_FIELD, CORE_PAGE(0, time_enabled));
	put_in_ring(w, WIDE, SUBTRACT, EDX_FIELD, CORE_PAGE(0, time_running));
	put_in_ring(w, WIDE, SUBTRACT, EDX_FIELD, HEADER(idle_time));
	PUT(w, WIDE, 0x09, 0xc2); // or %rax,%rdx
	put_sum_of_locks(w, request.core_counters);
	put_in_ring(w, NARROW, SUBTRACT, EAX_FIELD, SAVED_LOCKS);
	PUT(w, WIDE, 0x09, 0xc2);
	put_trap_if(w, IF_NOT_EQUAL, layout, TRAP_COUNTERS_MOVED);
	layout->counters_checked = w->size;
}

static void put_recording(struct writer *w, struct stub_request request, struct stub_layout *layout)
{
	put_in_ring(w, WIDE, LOAD, ECX_FIELD, HEADER(next));
	PUT(w, 0x0f, 0x0d, 0x89); // prefetchw: since the last drain, the ring is in the cache of perforate's core.
	put_32(w, PREFETCH_DISTANCE);
	if (request.needs_flags)
		PUT(w, STORE, 0x41, RECORD(flags)); // mov %eax,flags(%rcx)
	PUT(w, WIDE, STORE, 0xe0);		    // mov %rsp,%rax
	put_in_ring(w, WIDE, SUBTRACT, EAX_FIELD, HEADER(stack_start));
	put_in_ring(w, WIDE, COMPARE, EAX_FIELD, HEADER(stack_size));
	put_trap_if(w, IF_ABOVE_OR_EQUAL, layout, TRAP_OTHER_STACK);
	layout->stack_checked = w->size;
	PUT(w, STORE, 0x41, RECORD(sp), 0xc7, 0x41, RECORD(id)); // mov %eax,sp(%rcx); movl $id,id(%rcx)
	put_32(w, request.id);
	if (request.uses_fp)
		PUT(w, STORE, 0x69, RECORD(fp));
	PUT(w, 0x0f, 0xae, 0xe8, 0x0f, 0x31, STORE, 0x01, STORE, 0x51,
	    4); // lfence; rdtsc; and both halves to ticks(%rcx)
	if (request.core_counters)
		put_core_counts(w, request, layout);
	// After the clock, so that no context switch before it goes unseen.
	for (size_t i = 0; i < request.counters; i++) {
		put_in_ring(w, NARROW, LOAD, EAX_FIELD,
			    RING_SIZE + i * RING_COUNTER_SIZE + offsetof(struct perf_event_mmap_page, data_head));
		PUT(w, STORE, 0x41, (uint8_t)(RECORD(heads) + i * sizeof(uint32_t)));
	}
	if (request.needs_return) {
		PUT(w, WIDE, LOAD, 0x84, request.uses_fp ? 0x25 : 0x24); // mov offset(%rbp or %rsp),%rax
		put_32(w, (uint64_t)(int64_t)request.return_offset);
		PUT(w, WIDE, STORE, 0x41, RECORD(return_address));
	}
	PUT(w, WIDE, 0x83, 0xc1, (uint8_t)ring_record_size(request.counters, request.core_counters)); // add $size,%rcx
	put_in_ring(w, WIDE, STORE, ECX_FIELD, HEADER(next));
	layout->recorded = w->size;
}

static void put_return_check(struct writer *w, const struct stub_layout *layout)
{
	PUT(w, STORE, 0xc2, 0xc1, 0xea, 12, 0x31, 0xc2, 0x81, 0xe2); // %edx = known_return_index(%rax)
	put_32(w, KNOWN_RETURNS - 1);
	for (int second = 0; second < 2; second++) {
		PUT(w, 0x65, WIDE, COMPARE, 0x04, 0xd5); // cmp %gs:known_returns(,%rdx,8),%rax
		put_32(w, HEADER(known_returns));
		if (!second)
			PUT(w, 0x0f, 0x95, 0xc1, 0x30, 0xca); // setne %cl; xor %cl,%dl
	}
	put_trap_if(w, IF_NOT_EQUAL, layout, TRAP_LATE);
}

static void put_checks(struct writer *w, struct stub_request request, const struct stub_layout *layout)
{
	put_in_ring(w, WIDE, COMPARE, ECX_FIELD, HEADER(limit));
	put_trap_if(w, IF_ABOVE_OR_EQUAL, layout, TRAP_LATE);
	if (request.counters) { // The head that was just recorded.
		PUT(w, LOAD, 0x51,
		    (uint8_t)(RECORD(heads) - ring_record_size(request.counters, request.core_counters)));
		put_in_ring(w, NARROW, SUBTRACT, EDX_FIELD, HEADER(switch_limit));
		put_trap_if(w, IF_NOT_SIGN, layout, TRAP_LATE);
	}
	if (request.needs_return)
		put_return_check(w, layout);
}

// Just below a return address, the word is on a page that has been touched.
uint16_t arch_stub_spill(struct stub_request request)
{
	return (uint16_t)(sizeof(uint64_t) + (request.red_zone_is_dead ? 0 : arch.red_zone));
}

struct stub_layout arch_write_stub(struct stub_request request, uint8_t *code)
{
	struct writer w = { code, 0 };
	struct stub_layout layout = { .spill = arch_stub_spill(request) };
	put_opening(&w, request.zone, &layout);
	put_recording(&w, request, &layout);
	put_checks(&w, request, &layout);
	put_in_ring(&w, NARROW, LOAD, EAX_FIELD, SAVED_FLAGS);
	PUT(&w, 0x04, 0x7f, 0x9e); // add $127,%al overflows if seto gave 1; sahf
	put_in_ring(&w, WIDE, LOAD, EAX_FIELD, SAVED_RAX);
	put_in_ring(&w, WIDE, LOAD, EDX_FIELD, SAVED_RDX);
	put_on_stack(&w, LOAD, layout.spill);
	layout.size = w.size;
	return layout;
}

bool arch_is_stub_trap(const struct stub_layout *layout, size_t offset)
{
	return offset >= layout->first_trap && offset < layout->first_trap + (size_t)TRAP_COUNT;
}

// For a trap, the place just after the branch that led there.
static size_t progress_of(const struct stub_layout *layout, size_t offset)
{
	const size_t origins[TRAP_COUNT] = { layout->first_trap, layout->stack_checked, layout->counters_checked,
					     layout->recorded };
	return arch_is_stub_trap(layout, offset) ? origins[offset - layout->first_trap] : offset;
}

struct extra_work arch_stub_work(struct stub_request request, size_t offset)
{
	uint8_t code[STUB_MAX_SIZE];
	struct stub_layout layout = arch_write_stub(request, code);
	struct extra_work work = { 0 };
	struct insn insn;
	for (size_t at = 0; at < progress_of(&layout, offset) && arch_decode(code + at, layout.size - at, at, &insn);
	     at += insn.size) {
		work.instructions += !arch_is_stub_trap(&layout, at);
		work.branches += insn.flow == FLOW_BRANCH;
	}
	return work;
}

bool arch_leave_stub(const struct stub_layout *layout, size_t offset, const struct ring_header *ring,
		     struct word_reader memory, struct regs *regs)
{
	offset = progress_of(layout, offset);
	if (offset >= layout->spilled)
		memory.read(memory.context, regs->words[RSP] - layout->spill, &regs->words[RCX]);
	if (ring && offset >= layout->first_saved)
		regs->words[RAX] = ring->saved[SAVED_RAX / 8];
	if (ring && offset >= layout->all_saved) {
		regs->words[RDX] = ring->saved[SAVED_RDX / 8];
		regs->words[EFLAGS] = with_saved_flags(regs->words[EFLAGS], ring->saved[SAVED_FLAGS / 8]);
	}
	return offset >= layout->recorded;
}

bool arch_recorded_branch_taken(const struct insn *insn, uint32_t flags)
{
	struct regs regs = { .words[EFLAGS] = with_saved_flags(0, flags) };
	return arch_branch_taken(insn, &regs);
}

bool arch_write_jump(uint64_t from, uint64_t to, size_t size, uint8_t *code)
{
	int64_t distance = (int64_t)(to - from - size);
	code[0] = size == JUMP_SIZE ? 0xe9 : 0xeb;
	memcpy(code + 1, &distance, size - 1);
	return size == JUMP_SIZE ? distance == (int32_t)distance : distance == (int8_t)distance;
}

// loop, jrcxz and xbegin are moved in other shapes.
bool arch_can_fall_through(const struct insn *insn)
{
	return insn->flow == FLOW_NEXT || (insn->flow == FLOW_BRANCH && insn->bytes[insn->opcode_at] < 0xc7);
}

bool arch_can_record_branch(const struct insn *insn)
{
	return arch_can_fall_through(insn);
}

void arch_drop_way_on(struct relocated *relocated)
{
	relocated->size -= JUMP_SIZE;
	relocated->point_count--;
}

bool arch_has_stubs(void)
{
	return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

// Intel's top-down metrics have an index too, with this bit, but what it reads is fractions.
uint64_t arch_readable_bits(const struct perf_event_mmap_page *page)
{
	enum { METRICS_BIT = 1 << 29, LEAST_WIDTH = 40 };
	bool is_count = page->cap_user_rdpmc && page->index && !(page->index & METRICS_BIT);
	return is_count && page->pmc_width >= LEAST_WIDTH && page->pmc_width <= 64
		       ? UINT64_MAX >> (64 - page->pmc_width)
		       : 0;
}

// Mapping the event is all that it takes.
void arch_ask_to_read(struct perf_event_attr *attr)
{
	(void)attr;
}

uint64_t arch_ticks(void)
{
	_mm_lfence();
	return __rdtsc();
}

uint64_t arch_ring_pointer(const struct regs *regs)
{
	return regs->words[GS_BASE];
}

void arch_set_ring_pointer(struct regs *regs, uint64_t ring)
{
	regs->words[GS_BASE] = ring;
}

void arch_write_empty_call(struct stub_request request, uint8_t *code)
{
	struct writer w = { code, 0 };
	for (int i = 0; i < 2; i++)
		w.size += arch_write_stub(request, code + w.size).size;
	PUT(&w, 0xc3);
}

void arch_run_empty_calls(const uint8_t *code, struct ring_header *ring, size_t count)
{
	__asm__ volatile("wrgsbase %0" : : "r"(ring) : "memory");
	while (count--)
		__asm__ volatile("sub $128, %%rsp\n\tcall *%0\n\tadd $128, %%rsp"
				 :
				 : "r"(code)
				 : "rax", "rcx", "rdx", "memory", "cc");
	__asm__ volatile("wrgsbase %0" : : "r"(UINT64_C(0)) : "memory");
}

void arch_abandon_empty_call(int signal, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	(void)signal;
	if (info->si_code != arch.trap_code)
		return;
	regs[REG_RIP] = *(const greg_t *)regs[REG_RSP];
	regs[REG_RSP] += (greg_t)sizeof(greg_t);
}

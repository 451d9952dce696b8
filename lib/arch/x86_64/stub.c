// A thread's block is found through the gs base. A stub checks that base before it uses it, with one register that it
// parks on the stack and without touching the flags, so a program that has its own use for gs only traps.
#include "arch/stub.h"

#include "arch/translate.h"

#include <asm/hwcap2.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/auxv.h>

_Static_assert(offsetof(struct runtime_frame, sp) == 0 && offsetof(struct runtime_frame, flags) == 16 &&
		       offsetof(struct runtime_frame, regs) == 24,
	       "runtime.S and the stubs rely on these");

enum { WIDE = 0x48, IN_GS = 0x65, LOAD = 0x8b, STORE = 0x89, LEA = 0x8d };

struct writer {
	uint8_t *code;
	uint8_t size;
};

static void put(struct writer *w, const void *bytes, size_t size)
{
	memcpy(w->code + w->size, bytes, size);
	w->size += (uint8_t)size;
}

#define PUT(w, ...) put(w, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static void put_32(struct writer *w, uint64_t value)
{
	put(w, &value, sizeof(uint32_t));
}

// OPCODE between %rcx and -spill(%rsp).
static void put_on_stack(struct writer *w, uint8_t opcode, uint8_t spill)
{
	PUT(w, WIDE, opcode, spill <= 128 ? 0x4c : 0x8c, 0x24);
	put(w, &(int32_t){ -spill }, spill <= 128 ? 1 : sizeof(int32_t));
}

// OPCODE between %rsp and %gs:offset.
static void put_in_frame(struct writer *w, uint8_t opcode, size_t offset)
{
	PUT(w, IN_GS, WIDE, opcode, 0x24, 0x25);
	put_32(w, offset);
}

struct stub_layout arch_write_stub(struct stub_request request, uint8_t *code)
{
	struct writer w = { code, 0 };
	// Just below a return address, the word is on a page that has been touched.
	struct stub_layout layout = { .spill = (uint8_t)(sizeof(uint64_t) +
							 (request.red_zone_is_dead ? 0 : arch.red_zone)) };
	put_on_stack(&w, STORE, layout.spill);
	layout.spilled = w.size;
	PUT(&w, 0xf3, WIDE, 0x0f, 0xae, 0xc9); // rdgsbase %rcx
	PUT(&w, WIDE, 0x0f, 0xc9);	       // bswap %rcx
	PUT(&w, LEA, 0x89);		       // lea -zone(%rcx),%ecx
	put_32(&w, -(uint64_t)__builtin_bswap32((uint32_t)(request.blocks / ZONE_SIZE)));
	PUT(&w, 0xe3, 1); // jrcxz over the trap
	layout.trap = w.size;
	PUT(&w, 0xcc);
	put_in_frame(&w, STORE, offsetof(struct runtime_frame, sp));
	put_in_frame(&w, LOAD, offsetof(struct runtime_frame, self));
	layout.switched = w.size;
	PUT(&w, WIDE, LEA, 0x0d); // lea site(%rip),%rcx
	put_32(&w, request.site - (request.address + w.size + sizeof(uint32_t)));
	int64_t distance = (int64_t)(request.entry - (request.address + w.size + 6));
	bool is_near = request.entry && distance == (int32_t)distance;
	PUT(&w, is_near ? 0x67 : 0xff, is_near ? 0xe8 : 0x91); // addr32 call entry, or call *0(%rcx)
	put_32(&w, is_near ? (uint64_t)distance : 0);
	layout.returned = w.size;
	PUT(&w, WIDE, LOAD, 0x24, 0x24); // mov (%rsp),%rsp
	layout.switched_back = w.size;
	put_on_stack(&w, LOAD, layout.spill);
	layout.size = w.size;
	return layout;
}

void arch_leave_stub(const struct stub_layout *layout, size_t offset, const struct runtime_frame *frame,
		     struct word_reader memory, struct regs *regs)
{
	if (frame && offset >= layout->switched && offset < layout->switched_back)
		regs->words[RSP] = frame->sp;
	if (offset >= layout->spilled)
		memory.read(memory.context, regs->words[RSP] - layout->spill, &regs->words[RCX]);
}

void arch_leave_runtime(const struct runtime_frame *frame, struct regs *regs)
{
	static const uint8_t saved[] = { RAX, RBX, RDX, RSI, RDI, RBP, R8, R9, R10, R11, R12, R13, R14, R15 };
	for (size_t i = 0; i < COUNT_OF(saved); i++)
		regs->words[saved[i]] = frame->regs.words[saved[i]];
	regs->words[EFLAGS] = with_saved_flags(regs->words[EFLAGS], frame->flags);
}

uint64_t *arch_runtime_way_out(struct runtime_frame *frame, struct regs *regs __attribute__((unused)))
{
	return (uint64_t *)frame - 1;
}

struct extra_work arch_stub_work(const struct stub_layout *layout, size_t offset)
{
	uint8_t code[STUB_MAX_SIZE];
	struct extra_work work = { 0 };
	struct insn insn;
	arch_write_stub((struct stub_request){ .red_zone_is_dead = layout->spill == sizeof(uint64_t) }, code);
	for (size_t at = 0; at < offset && arch_decode(code + at, layout->size - at, at, &insn); at += insn.size) {
		work.instructions += at != layout->trap;
		work.branches += insn_is_branch(&insn);
	}
	return work;
}

bool arch_reads_ticks(const struct insn *insn)
{
	return insn->size == 2 && insn->bytes[0] == 0x0f && insn->bytes[1] == 0x31;
}

// A thread of a hybrid CPU may be moved, after it has read the index, to a core that has fewer counters.
bool arch_may_skip_read(const struct insn *insn)
{
	return insn->size == 2 && insn->bytes[0] == 0x0f && insn->bytes[1] == 0x33;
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

// pushf saves the trap flag, which a later popf sets for good. At popf, the kernel takes the flag for the program's
// own.
bool arch_notices_step(const struct insn *insn)
{
	enum { PUSHF = 0x9c, POPF = 0x9d };
	return insn->bytes[insn->opcode_at] == PUSHF || insn->bytes[insn->opcode_at] == POPF;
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

uint64_t arch_block_pointer(const struct regs *regs)
{
	return regs->words[GS_BASE];
}

void arch_set_block_pointer(struct regs *regs, uint64_t block)
{
	regs->words[GS_BASE] = block;
}

size_t arch_write_return(uint8_t *code)
{
	*code = 0xc3;
	return 1;
}

void arch_run_empty_calls(const uint8_t *code, uint64_t blocks __attribute__((unused)), struct runtime_frame *block,
			  size_t count)
{
	__asm__ volatile("wrgsbase %0" : : "r"(block) : "memory");
	while (count--)
		__asm__ volatile("sub $128, %%rsp\n\tcall *%0\n\tadd $128, %%rsp" : : "r"(code) : "memory", "cc");
	__asm__ volatile("wrgsbase %0" : : "r"(UINT64_C(0)) : "memory");
}

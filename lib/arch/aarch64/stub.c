// No register is free to point at a thread's block, so a stub looks the thread pointer up in the directory. It does so
// with three registers that it parks on the stack, and without touching the flags.
#include "arch/stub.h"

#include "arch/aarch64/encoding.h"

#include <linux/perf_event.h>

_Static_assert(offsetof(struct runtime_frame, sp) == 0 && offsetof(struct runtime_frame, flags) == 16 &&
		       offsetof(struct runtime_frame, regs) == 24 && sizeof(struct stub_spill) == 32,
	       "runtime.S and the stubs rely on these");
_Static_assert(DIRECTORY_BITS == 12 && sizeof(struct directory_entry) == 16, "the stubs rely on these");
_Static_assert(REG_SP == (int)SP && REG_PSTATE == (int)PSTATE && REG_SYSCALL_NUMBER == (int)SYSCALL_NUMBER,
	       "the runtime fills in the same words");

enum { SITE = 17, WAY_OUT = 18, CYCLE_COUNTER_INDEX = 32 };
#define FLAG_BITS (UINT64_C(15) << 28)

struct writer {
	uint8_t *code;
	uint8_t size;
};

static void put(struct writer *w, uint32_t word)
{
	memcpy(w->code + w->size, &word, sizeof word);
	w->size += WORD;
}

static void put_adr(struct writer *w, unsigned reg, uint64_t distance)
{
	put(w, with_distance(0x10000000 | reg, distance, 5, 19));
}

// Leaves the block in x17, and 0 in x18 if it is this thread's. The directory starts at a page.
static void put_lookup(struct writer *w, uint64_t directory)
{
	put(w, 0xd53bd052);						 // mrs x18, tpidr_el0
	put(w, 0xca523251);						 // eor x17, x18, x18, lsr #12
	put(w, 0xca525e31);						 // eor x17, x17, x18, lsr #23
	put(w, 0xd37c2e31);						 // ubfiz x17, x17, #4, #12
	put(w, 0xf2a00011 | field((uint32_t)directory, 16, 16) << 5);	 // movk x17, #_, lsl #16
	put(w, 0xf2c00011 | (uint32_t)(uint16_t)(directory >> 32) << 5); // movk x17, #_, lsl #32
	put(w, 0x91400231 | field((uint32_t)directory, 12, 4) << 10);	 // add x17, x17, #_, lsl #12
	put(w, 0xa940463e);						 // ldp x30, x17, [x17]
	put(w, 0xca3e0252);						 // eon x18, x18, x30
}

struct stub_layout arch_write_stub(struct stub_request request, uint8_t *code)
{
	struct writer w = { code, 0 };
	struct stub_layout layout = { .spill = sizeof(struct stub_spill) };
	put(&w, 0xa9be4bf1); // stp x17, x18, [sp, #-32]!
	put(&w, 0xf9000bfe); // str x30, [sp, #16]
	layout.spilled = w.size;
	put_lookup(&w, request.blocks);
	put(&w, 0xb4000052); // cbz x18, over the trap
	layout.trap = w.size;
	put(&w, BRK);
	put(&w, 0x910003f2); // mov x18, sp
	put(&w, 0xf9000232); // str x18, [x17]
	put(&w, 0x9100023f); // mov sp, x17
	layout.switched = w.size;
	put_adr(&w, SITE, request.site - (request.address + w.size));
	put(&w, 0xf940023e); // ldr x30, [x17]
	put_adr(&w, WAY_OUT, 2 * WORD);
	put(&w, 0xd63f03c0); // blr x30
	layout.returned = w.size;
	put(&w, 0xf94003f1); // ldr x17, [sp]
	put(&w, 0x9100023f); // mov sp, x17
	layout.switched_back = w.size;
	put(&w, 0xf9400bfe); // ldr x30, [sp, #16]
	put(&w, 0xa8c24bf1); // ldp x17, x18, [sp], #32
	layout.size = w.size;
	return layout;
}

void arch_leave_stub(const struct stub_layout *layout, size_t offset, const struct runtime_frame *frame,
		     struct word_reader memory, struct regs *regs)
{
	if (frame && offset >= layout->switched && offset < layout->switched_back)
		regs->words[SP] = frame->sp;
	uint64_t spill = regs->words[SP];
	if (offset >= layout->spilled) {
		memory.read(memory.context, spill + offsetof(struct stub_spill, x17), &regs->words[SITE]);
		memory.read(memory.context, spill + offsetof(struct stub_spill, x18), &regs->words[WAY_OUT]);
		memory.read(memory.context, spill + offsetof(struct stub_spill, x30), &regs->words[LINK]);
	}
	if (offset)
		regs->words[SP] += layout->spill;
}

void arch_leave_runtime(const struct runtime_frame *frame, struct regs *regs)
{
	enum { BRANCH_TYPE = 3 << 10 }; // After an indirect branch, it would ask for a landing pad.
	for (size_t i = 0; i < LINK; i++)
		if (i != SITE && i != WAY_OUT)
			regs->words[i] = frame->regs.words[i];
	regs->words[PSTATE] = (regs->words[PSTATE] & ~(FLAG_BITS | BRANCH_TYPE)) | (frame->flags & FLAG_BITS);
}

uint64_t *arch_runtime_way_out(struct runtime_frame *frame __attribute__((unused)), struct regs *regs)
{
	return &regs->words[WAY_OUT];
}

// Its branches are the one before the trap, and the call.
struct extra_work arch_stub_work(const struct stub_layout *layout, size_t offset)
{
	return (struct extra_work){ (int)(offset / WORD) - (offset > layout->trap),
				    (offset >= layout->trap) + (offset >= layout->returned) };
}

bool arch_reads_ticks(const struct insn *insn)
{
	return (word_at(insn->bytes) & ~31U) == 0xd53be040; // mrs _, cntvct_el0
}

// The kernel may take the right to read them away along with the counters.
bool arch_may_skip_read(const struct insn *insn)
{
	uint32_t word = word_at(insn->bytes);
	return (word & 0xfffffc00) == 0xd53be800 || (word & ~31U) == 0xd53b9d00; // mrs _, pmevcntrN_el0 or pmccntr_el0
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

// The capability is shown even where access is off, so the index must tell. The runtime extends the sign.
uint64_t arch_readable_bits(const struct perf_event_mmap_page *page)
{
	return page->cap_user_rdpmc && page->index && page->index <= CYCLE_COUNTER_INDEX ? UINT64_MAX : 0;
}

uint64_t arch_block_pointer(const struct regs *regs)
{
	return regs->words[THREAD_POINTER];
}

// The thread pointer is the program's, so this changes only what perforate believes.
void arch_set_block_pointer(struct regs *regs, uint64_t block)
{
	regs->words[THREAD_POINTER] = block;
}

size_t arch_write_return(uint8_t *code)
{
	put(&(struct writer){ code, 0 }, RET);
	return WORD;
}

void arch_run_empty_calls(const uint8_t *code, uint64_t blocks, struct runtime_frame *block, size_t count)
{
	uint64_t pointer = (uintptr_t)__builtin_thread_pointer();
	((struct directory_entry *)blocks)[directory_index(pointer)] =
		(struct directory_entry){ ~pointer, (uintptr_t)block };
	while (count--)
		((void (*)(void))(uintptr_t)code)();
}

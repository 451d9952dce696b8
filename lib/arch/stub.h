// Stubs: the few instructions before a moved site that call the runtime, and the jumps that lead there. Part of a port.
#pragma once

#include "arch/runtime.h"

enum { STUB_MAX_SIZE = 96 };

// A stub finds its thread's block through a register that programs leave alone, where the CPU has one. Blocks then lie
// in one zone, which is aligned to its size, and that is how a stub knows that the register is perforate's.
#define ZONE_SIZE (UINT64_C(1) << 32)

// Otherwise it looks the thread pointer up in a directory.
struct directory_entry {
	uint64_t key; // The complement of the pointer, so that an empty entry has none.
	uint64_t block;
};
enum { DIRECTORY_BITS = 12, DIRECTORY_SIZE = sizeof(struct directory_entry) << DIRECTORY_BITS };

static inline size_t directory_index(uint64_t pointer)
{
	return (pointer ^ pointer >> DIRECTORY_BITS ^ pointer >> (2 * DIRECTORY_BITS - 1)) % (1U << DIRECTORY_BITS);
}

struct stub_request {
	uint64_t address;
	uint64_t site;	       // Its description, whose first word is the way into the runtime. It lies near.
	uint64_t blocks;       // The zone, or the directory.
	bool red_zone_is_dead; // As at a call or a return.
	uint64_t entry;	       // That same way in, for a direct call if it is in reach. Or 0.
};

// Offsets within one stub.
struct stub_layout {
	uint8_t size;
	uint8_t spill;				  // How far below sp it writes.
	uint8_t trap;				  // For a thread that has no block.
	uint8_t returned;			  // Where the runtime returns to.
	uint8_t spilled, switched, switched_back; // Private to the port.
};

// It ends by falling through. `code` has room for STUB_MAX_SIZE. The layout does not depend on the addresses.
struct stub_layout arch_write_stub(struct stub_request request, uint8_t *code);
// Gives a thread at `offset` the program's registers, but for the pc. `frame` is NULL if it has no block.
void arch_leave_stub(const struct stub_layout *layout, size_t offset, const struct runtime_frame *frame,
		     struct word_reader memory, struct regs *regs);
// For a thread that is in the runtime's C code: gives it the registers that it would have on returning to its stub.
void arch_leave_runtime(const struct runtime_frame *frame, struct regs *regs);
// For a thread that is anywhere in the runtime: the word that it will return through, or its register.
uint64_t *arch_runtime_way_out(struct runtime_frame *frame, struct regs *regs);
// How much a thread has retired in a stub when it stands at `offset`, its trap and the runtime aside.
struct extra_work arch_stub_work(const struct stub_layout *layout, size_t offset);
// Whether an instruction that faulted in the runtime reads the clock, which a program can forbid.
bool arch_reads_ticks(const struct insn *insn);
// Whether it reads a counter, and faults if that has just been taken away. The page's lock then asks for another try.
bool arch_may_skip_read(const struct insn *insn);

// False if it is out of reach. `size` is JUMP_SIZE or SHORT_JUMP_SIZE.
bool arch_write_jump(uint64_t from, uint64_t to, size_t size, uint8_t *code);
// Whether it may be moved to the middle of a patch, where it falls through to what follows.
bool arch_can_fall_through(const struct insn *insn);
// Whether a single step over it would leave a trace that the program can see.
bool arch_notices_step(const struct insn *insn);
void arch_drop_way_on(struct relocated *relocated);

// Whether this CPU and kernel can run stubs.
bool arch_has_stubs(void);
struct perf_event_attr;
struct perf_event_mmap_page;
// Prepares an event for the runtime to read.
void arch_ask_to_read(struct perf_event_attr *attr);
// The bits that are right in what is read from the CPU's counter that has this page. 0 if it cannot be read.
uint64_t arch_readable_bits(const struct perf_event_mmap_page *page);
// The register that leads a thread to what an engine keeps for it: the spare one, or else the thread pointer.
uint64_t arch_block_pointer(const struct regs *regs);
void arch_set_block_pointer(struct regs *regs, uint64_t block);

// For measuring stubs inside perforate. The first writes a return, and gives its size. The second calls `code` with
// this block; `blocks` is as the stubs have it, and a directory is filled in.
size_t arch_write_return(uint8_t *code);
void arch_run_empty_calls(const uint8_t *code, uint64_t blocks, struct runtime_frame *block, size_t count);

// Finding where control can land.

// The address that an operand names without a base register, or 0.
uint64_t arch_operand_address(const struct insn *insn);
// The word that a stub of the procedure linkage table jumps through, or 0.
uint64_t arch_plt_slot(const uint8_t *code, size_t size, uint64_t address);
enum jump_kind {
	JUMP_UNKNOWN,
	JUMP_AWAY,  // Through one fixed slot.
	JUMP_TABLE, // Of addresses, or of 32-bit distances from the table, which some operand of the function names.
};
// For the indirect jump that is the last of `count` instructions.
enum jump_kind arch_jump_kind(const struct insn *insns, size_t count);

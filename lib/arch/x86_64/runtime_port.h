// Included by arch/runtime.h, which describes these.
#pragma once

#include "arch/x86_64/flags.h"

#include <sys/reg.h>

static inline uint64_t arch_ticks(void)
{
	uint64_t low, high;
	__asm__ volatile("lfence\n\trdtsc" : "=a"(low), "=d"(high) : : "memory");
	return high << 32 | low;
}

static inline uint64_t arch_frame_sp(const struct runtime_frame *frame)
{
	return frame->sp;
}

static inline uint64_t arch_frame_fp(const struct runtime_frame *frame)
{
	return frame->regs.words[RBP];
}

static inline uint64_t arch_frame_goroutine(const struct runtime_frame *frame)
{
	return frame->regs.words[R14];
}

static inline uint64_t arch_frame_return_address(const struct runtime_frame *frame)
{
	return *(const uint64_t *)frame->sp;
}

static inline void arch_complete_general_registers(struct runtime_frame *frame, uint16_t spill)
{
	frame->regs.words[RSP] = frame->sp;
	frame->regs.words[RCX] = *(const uint64_t *)(frame->sp - spill);
}

static inline void arch_complete_frame(struct runtime_frame *frame, uint16_t spill)
{
	uint64_t *words = frame->regs.words;
	arch_complete_general_registers(frame, spill);
	words[EFLAGS] = with_saved_flags(0, frame->flags);
	words[ORIG_RAX] = UINT64_MAX;
	__asm__("rdfsbase %0" : "=r"(words[FS_BASE]));
}

static inline uint64_t arch_read_counter(uint32_t index, uint16_t width __attribute__((unused)))
{
	uint64_t low, high;
	__asm__ volatile("sub $1, %%ecx\n\t"
			 "jb 1f\n\t"
			 "lfence\n\t"
			 "rdpmc\n\t"
			 "jmp 2f\n"
			 "1:\txor %%eax, %%eax\n\t"
			 "xor %%edx, %%edx\n\t"
			 "jmp 2f\n"
			 "2:"
			 : "=a"(low), "=d"(high), "+c"(index)
			 :
			 : "memory", "cc");
	return high << 32 | low;
}

static inline bool arch_has_thread_pointer(const struct regs *regs)
{
	return regs->words[FS_BASE];
}

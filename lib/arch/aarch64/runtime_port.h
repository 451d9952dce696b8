// Included by arch/runtime.h, which describes these.
#pragma once

// Words of struct regs, under names that are fit to be seen outside the port.
enum { REG_SP = 31, REG_PSTATE = 33, REG_SYSCALL_NUMBER };

// What a stub keeps on the program's stack. The frame's `sp` points to it.
struct stub_spill {
	uint64_t x17, x18, x30;
	uint64_t untouched; // Go keeps a frame pointer just below sp.
};

static inline uint64_t arch_ticks(void)
{
	uint64_t ticks;
	__asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
	return ticks;
}

static inline uint64_t arch_frame_sp(const struct runtime_frame *frame)
{
	return frame->sp + sizeof(struct stub_spill);
}

static inline uint64_t arch_frame_fp(const struct runtime_frame *frame)
{
	return frame->regs.words[29];
}

static inline uint64_t arch_frame_goroutine(const struct runtime_frame *frame)
{
	return frame->regs.words[28];
}

static inline uint64_t arch_frame_return_address(const struct runtime_frame *frame)
{
	return arch_code_address(((const struct stub_spill *)frame->sp)->x30);
}

static inline void arch_complete_general_registers(struct runtime_frame *frame, uint16_t spill)
{
	const struct stub_spill *spilled = (const struct stub_spill *)frame->sp;
	uint64_t *words = frame->regs.words;
	words[17] = spilled->x17;
	words[18] = spilled->x18;
	words[30] = spilled->x30;
	words[REG_SP] = frame->sp + spill;
}

static inline void arch_complete_frame(struct runtime_frame *frame, uint16_t spill)
{
	arch_complete_general_registers(frame, spill);
	frame->regs.words[REG_PSTATE] = frame->flags;
	frame->regs.words[REG_SYSCALL_NUMBER] = UINT64_MAX;
}

// In runtime.S. Index 32 is the cycle counter.
uint64_t read_pmu_counter(uint64_t index) __attribute__((visibility("hidden")));

// Most counters have 32 bits. With the sign extended, the page's offset makes up a count that never wraps.
static inline uint64_t arch_read_counter(uint32_t index, uint16_t width)
{
	unsigned unused = (64U - width) % 64;
	return (uint64_t)((int64_t)(read_pmu_counter(index) << unused) >> unused);
}

// Go has the goroutine in a register, so nothing is read through it.
static inline bool arch_has_thread_pointer(const struct regs *regs __attribute__((unused)))
{
	return false;
}

// Part of a port: how a stub calls the runtime in the program, and what the runtime needs of the CPU. The ways in are
// in lib/arch/<name>/runtime.S, and the functions below in its runtime_port.h.
#pragma once

#include "arch/arch.h"

// The start of a thread's block, where the program's registers are kept. The runtime's stack lies just below it.
struct runtime_frame {
	uint64_t sp, self, flags; // Private to the port. `self` is the frame's address.
	struct regs regs;	  // Those that the way in saves. arch_complete_frame adds the others.
};

// The ways in, each of which saves the registers and calls the C function of its name with the frame and the site.
enum runtime_entry { ENTRY_ENTER, ENTRY_RETURN, ENTRY_OTHER, ENTRY_COUNTING, ENTRY_ON_DEMAND, RUNTIME_ENTRIES };

// At the entry point of the runtime's file. These are distances from it.
struct runtime_table {
	int32_t entries[RUNTIME_ENTRIES];
	int32_t finish_trap;		 // A trap that can take the place of the stub as the way out.
	int32_t request_trap;		 // The one in arch_request.
	int32_t risky_read, failed_read; // The load in arch_try_read, and where to go on if it faults.
};

// In the runtime: stops until perforate has done what the thread's block asks.
void arch_request(void);
// In the runtime: reads an aligned word. If that faults, perforate makes it return false.
__attribute__((visibility("hidden"))) bool arch_try_read(uint64_t address, uint64_t *out);

// The CPU's clock, once all earlier instructions have completed.
static inline uint64_t arch_ticks(void);
// The program's registers at the site, before the frame is complete.
static inline uint64_t arch_frame_sp(const struct runtime_frame *frame);
static inline uint64_t arch_frame_fp(const struct runtime_frame *frame);
static inline uint64_t arch_frame_goroutine(const struct runtime_frame *frame);
static inline uint64_t arch_frame_return_address(const struct runtime_frame *frame); // At a function's entry.
// `spill` is that of the stub's layout.
static inline void arch_complete_frame(struct runtime_frame *frame, uint16_t spill);
static inline void arch_complete_general_registers(struct runtime_frame *frame, uint16_t spill); // A part of that.
// The counter that a perf_event_mmap_page names by `index`, and 0 if that is 0. It retires the same in any case.
static inline uint64_t arch_read_counter(uint32_t index, uint16_t width);
// Whether arch_goroutine may read through the thread pointer.
static inline bool arch_has_thread_pointer(const struct regs *regs);

#include "runtime_port.h"

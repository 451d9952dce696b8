// The sizes that the code outside lib/arch needs as constants. Every instruction has room for a jump.
#pragma once

enum {
	JUMP_SIZE = 4,
	SHORT_JUMP_SIZE = JUMP_SIZE,
	SHORT_JUMP_REACH = 0,
	LARGEST_PAGE = 64 << 10,
	RELOCATED_MAX_SIZE = 32,
};

// In a ucontext_t.
#define CONTEXT_PC_OFFSET offsetof(ucontext_t, uc_mcontext.pc)
#define JMP_BUF_PC_OFFSET 88 // For glibc and musl alike.

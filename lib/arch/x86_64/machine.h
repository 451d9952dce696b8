// The sizes that the code outside lib/arch needs as constants.
#pragma once

enum {
	JUMP_SIZE = 5,
	SHORT_JUMP_SIZE = 2,
	SHORT_JUMP_REACH = 128,
	LARGEST_PAGE = 4 << 10,
	RELOCATED_MAX_SIZE = 32,
};

// In a ucontext_t.
#define CONTEXT_PC_OFFSET offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP])
#define JMP_BUF_PC_OFFSET 56 // For glibc and musl alike.

// Probes that perforate needs for itself, in the loader, the C library and the unwinder.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

enum hook {
	HOOK_LOADER = 1,
	HOOK_SET_LANDING = 2, // An unwinder has chosen where an exception lands.
	HOOK_FORCED_UNWIND = 4,
	HOOK_LONGJMP = 8,
	HOOK_MAKECONTEXT = 16,
	HOOK_SWAPCONTEXT = 32,
	HOOK_RESOLVER = 64,
	HOOK_LEAK_CHECK = 128,
	HOOK_SYSCALL = 256, // One that may be about signals, or about the protection of memory.
	HOOK_SETCONTEXT = 512,
	HOOK_CATCH = 1024,
	HOOK_MMAP = 2048,
};

// These always stop the thread.
enum { STOPPING_HOOKS = HOOK_LOADER | HOOK_RESOLVER | HOOK_LEAK_CHECK };

// What rt_sigprocmask makes of a mask.
static inline uint64_t mask_after_change(uint64_t mask, int how, uint64_t set)
{
	return how == SIG_BLOCK ? mask | set : how == SIG_UNBLOCK ? mask & ~set : how == SIG_SETMASK ? set : mask;
}

// By the arguments of mmap.
static inline bool maps_code_of_file(uint64_t protection, uint64_t flags)
{
	return protection & PROT_EXEC && !(flags & MAP_ANONYMOUS);
}

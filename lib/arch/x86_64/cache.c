#include "arch/arch.h"

void arch_evict(const volatile void *address)
{
	__asm__ volatile("clflush (%0); mfence" : : "r"(address) : "memory");
}

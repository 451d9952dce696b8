#include "arch/arch.h"

void arch_evict(const volatile void *address)
{
	__asm__ volatile("dc civac, %0; dsb sy" : : "r"(address) : "memory");
}

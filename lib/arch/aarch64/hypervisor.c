#include "arch/arch.h"

// Only the kernel can ask.
char *arch_hypervisor(void)
{
	return NULL;
}

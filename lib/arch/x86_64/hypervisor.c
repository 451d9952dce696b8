#include "arch/arch.h"

#include <cpuid.h>

char *arch_hypervisor(void)
{
	const unsigned is_guest = 1U << 31, first_leaf = 0x40000000;
	unsigned eax, name[3];
	__cpuid(1, eax, name[0], name[1], name[2]);
	if (!(name[1] & is_guest))
		return text_copy("none");
	__cpuid(first_leaf, eax, name[0], name[1], name[2]);
	return text_trimmed((const char *)name, strnlen((const char *)name, sizeof name));
}

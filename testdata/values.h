// For programs that print the values which their calls have. A line is "REGION VALUE TEXT", and those of one value are
// in the order of the calls. A "?" before the line says that an optimiser may have left no place for the value.
#pragma once

#include <stdio.h>

#define NUMBER(name, value) printf("%s %lld\n", name, (long long)(value))
#define POINTER(name, value) printf("%s 0x%lx\n", name, (unsigned long)(value))
#define TEXT(name, value) printf("%s %s\n", name, value)
#define UNREADABLE(name) TEXT(name, "(unreadable)")

// These keep a value from being dropped, and from being known to the compiler.
#define USE(value) ({ __asm__ volatile("" : : "g"(value) : "memory"); })
#define HIDDEN(value)                                                                                                  \
	({                                                                                                             \
		volatile __typeof__(value) hidden = (value);                                                           \
		hidden;                                                                                                \
	})

#ifdef __clang__
#define CALLED __attribute__((noinline))
#else
#define CALLED __attribute__((noipa))
#endif

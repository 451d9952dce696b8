// Calls the code of habits.S.
#include "fixture.h"

#include <stdint.h>
#include <sys/auxv.h>

long call_typed(long n);
void sizeless(long n), spin(long rounds);
void pops_and_pushes(void), moves_address(void), jumps_on(void);
long call_with_two(void (*function)(void), long argument);
__attribute__((returns_twice)) int guarded_setjmp(uint64_t *buffer);
__attribute__((noreturn)) void guarded_longjmp(uint64_t *buffer, int value) __asm__("_longjmp");

uint64_t GUARD;
static uint64_t buffer[8];

static void check_types(void)
{
	for (long i = 0; i < 10; i++)
		CHECK(call_typed(i) == i + 1);
}

static void unnamed(void)
{
	sizeless(0);
	spin(500000000);
}

OPAQUE void leaves(void)
{
	touch(3);
	guarded_longjmp(buffer, 1);
}

static OPAQUE void jump(void)
{
	if (!guarded_setjmp(buffer))
		leaves();
	touch(50);
}

static void guard_from_kernel(void)
{
	memcpy(&GUARD, (const char *)getauxval(AT_RANDOM) + sizeof GUARD, sizeof GUARD);
	jump();
}

static void guard_of_its_own(void)
{
	GUARD = 0x9e3779b97f4a7c15;
	jump();
}

static void pops(void)
{
	for (long i = 0; i < 20; i++)
		CHECK(call_with_two(pops_and_pushes, i) + call_with_two(moves_address, i) +
			      call_with_two(jumps_on, i) ==
		      3 * i);
}

MODES({ "typed", check_types }, { "unnamed", unnamed }, { "kernel", guard_from_kernel }, { "own", guard_of_its_own },
      { "pops", pops })

// It begins with inlined code.
#include "step.h"

__attribute__((noinline)) void late(void) // HEADING
{
	step(7);
}

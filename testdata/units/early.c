// The statement before the call of step has the same line number as the first in step.h, so clang does not flag
// that one as a statement.
#include "step.h"

__attribute__((noinline)) void early(void)
{
	// The next line must stay number 8, as FIRST is.
	total -= 1;
	step(3);
	total -= 2;
}

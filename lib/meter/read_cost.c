#include "meter/read_cost.h"

// The instruction takes some tens of cycles. An exit to a hypervisor takes thousands.
enum { COSTLY_NANOSECONDS = 200 };

bool reads_are_costly(double nanoseconds_per_counter)
{
	return nanoseconds_per_counter > COSTLY_NANOSECONDS;
}

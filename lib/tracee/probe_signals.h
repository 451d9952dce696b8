// The signals that a probe may raise: by its trap, by reading a value, and by reading a counter. If one is blocked or
// ignored then, the kernel unblocks it and resets its action. So perforate shadows their actions.
#pragma once

#include <signal.h>
#include <stdint.h>

// The kernel's struct sigaction.
struct signal_action {
	uint64_t handler, flags, restorer, mask;
};

enum { HANDLER_DEFAULT, HANDLER_IGNORE };
enum { PROBE_SIGNALS = 4 };

// PROBE_SIGNALS for any other.
static inline unsigned probe_signal_index(int signal)
{
	return signal == SIGTRAP   ? 0
	       : signal == SIGSEGV ? 1
	       : signal == SIGBUS  ? 2
	       : signal == SIGILL  ? 3
				   : PROBE_SIGNALS;
}

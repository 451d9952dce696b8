// Signals that are sent to perforate itself while it traces. There is one set of them for the process.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// A write that raises this signal only fails.
void interrupts_survive(int signal);
// From now on, a signal that asks perforate to stop is only noted, so that what was measured can still be saved.
// Signals that perforate was told to ignore stay ignored, but SIGINT always ends an attach.
void interrupts_defer(bool attaches);

// After the program has been started, so that it inherits nothing of this.
void interrupts_begin(void);
void interrupts_end_after(double seconds); // For interrupts_want_end.
void interrupts_end(void);

// From now on, no wait for a stop lasts long.
void interrupts_keep_waking(void);
void interrupts_wake_every(uint64_t nanoseconds);

// Whether perforate has been told to stop, or the duration is over.
bool interrupts_want_end(void);
int interrupts_ending_signal(void); // Or 0.
// The program has received this signal, so that perforate's copy of it needs no forwarding.
void interrupts_note_delivered(int signal);
// Sends on the signals that went to perforate alone.
void interrupts_forward(pid_t program);
// The program has stopped: if the terminal asked for that, perforate stops too, so that the shell takes over.
void interrupts_follow_stop(void);

// Crossings in translated code. The first of a kind stops the thread, and perforate notes which regions it leaves open.
// The same crossing, in the same state and frame, must lead to the same again, and is only recorded.
// The program could write anything into the log, so nothing in it is trusted.
#pragma once

#include "count/state.h"

void crossing_log_drain(struct thread *thread);
void crossing_log_prepare(struct thread *thread);
// After a probe's trap has been dealt with: lets the like crossings do without one.
void crossing_log_learn(struct thread *thread);

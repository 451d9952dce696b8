// Go asks a thread for preemption with a signal, and asks again as soon as the handler has declined. A counted thread
// stops on its way out of the handler, so the next signal would always be there before it has run any code. Such a
// signal is blocked until the thread has come a little further.
#pragma once

#include "count/state.h"

// As engine_ops has it.
bool preemption_defers(struct thread *thread, int signal);
// Before a resume: makes sure that the thread stops again soon.
void preemption_arrange_stop(struct thread *thread);
// At every stop.
void preemption_allow(struct thread *thread);

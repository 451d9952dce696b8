// From a ring's records to crossings. A ring is drained whenever its thread stops, and only then: a full one stops it.
// The program could write anything there, so nothing in it is trusted.
#pragma once

#include "patch/state.h"

void drain(struct thread *thread);	   // At every stop, first.
void drain_prepare(struct thread *thread); // Before every resume.
bool drain_can_record(struct thread *thread);
void drain_forget_returns(struct address_space *space, struct span span);

// A program that copies its code to another address copies the probes with it. They are found when they go off.
#pragma once

#include "tracee/thread.h"

// True if a copied trap or jump caused the signal. The copy then has the original code, its regions are marked, and the
// thread is to go on without the signal.
bool copies_recover(struct thread *thread, int signal);

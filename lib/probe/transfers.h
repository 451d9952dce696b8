// A stop ends a blocking write early, with the count so far. Where only tracing caused the stop, the thread is made to
// write the rest, and then sees one call that wrote it all. The same goes for reads of bytes that the kernel makes up.
#pragma once

#include "trace/tracer.h"
#include "tracee/thread.h"

// At a stop that the thread would not have had alone. True if it now has a write to finish.
bool transfer_undo_interruption(struct thread *thread);
// At every stop, before its registers are looked at.
void transfer_note_stop(struct thread *thread, enum stop_kind kind);

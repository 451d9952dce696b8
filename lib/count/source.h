// The program's code as translation sees it: without breakpoints, and with what may make it change.
#pragma once

#include "count/state.h"

struct code_reader source_reader(struct thread *thread);
// For a thread that has come to code without a file.
const struct jit_code *source_jit_code(struct thread *thread);
bool source_decode(struct thread *thread, uint64_t address, uint64_t end, struct insn *out);
bool source_begins_sequence(struct thread *thread, const struct insn *insn);
// Whether any record will do for the return of the calls that begin here.
bool source_can_record_results(const struct site *site);
void source_close(struct translator *translator);
// The code or the probes there have changed.
void source_forget(struct address_space *space, struct span span);
void source_note_unloaded(struct address_space *space, struct span span);
// Before code goes away: finds what was written through /proc/PID/mem, or after a system call that was not seen.
void source_check(struct thread *thread);
// Before a system call that may change what memory can be written or run.
void source_note_syscall(struct thread *thread);

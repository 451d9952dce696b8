// The places from which calls were made, numbered over all the processes of a run. They are named only when a name is
// asked for, as that reads debug information.
#pragma once

#include "binary/binary.h"
#include "binary/frame_rule.h"
#include "profile/slow_calls.h"

struct call_sites;
struct call_sites *call_sites_create(void);
void call_sites_destroy(struct call_sites *sites);
DEFINE_SCOPED(call_sites_destroy, struct call_sites *)

// `bin` is NULL for code without a file. The address and `frames` are as in a value of FORMAT_CALL_SITE, but relative
// to the file.
uint32_t call_sites_number(struct call_sites *sites, struct binary *bin, uint64_t address, unsigned frames,
			   struct frame_rule *rule);
// These accept any number. The first is NULL for one that was not given out.
const char *call_sites_caller(struct call_sites *sites, uint64_t number);
// An array with an entry for each function, inlined ones too, as far as the program's own code goes.
struct stack_entry *call_sites_stack(struct call_sites *sites, const uint32_t *numbers, size_t count);

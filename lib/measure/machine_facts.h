// What a bug report should say about the machine. Nothing here names the user or the host.
#pragma once

#include "measure/finding.h"

// An array, for findings_free.
struct finding *machine_facts(void);

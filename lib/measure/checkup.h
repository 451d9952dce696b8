// What works on this machine, found by trying it.
#pragma once

#include "measure/finding.h"

// An array, for findings_free.
struct finding *checkup_run(void);

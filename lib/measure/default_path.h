// How `perforate -r f ./prog` goes on this machine, and what it costs, found by running it.
#pragma once

#include "measure/finding.h"

// Adds to an array. None of its findings is HEALTH_BROKEN.
void default_path_check(struct finding **findings);

// Once the program is loaded: whether the names that it lacks are errors, or may still come.
#pragma once

#include "measure/measurer.h"

MUST_CHECK struct error *measurer_check_names(struct measurer *measurer);

// What a sampler must know about a thread that has probes.
#pragma once

#include "sample/sampler.h"

extern const struct sampler_guide prober_guide;

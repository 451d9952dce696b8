// Reading a saved profile.
#pragma once

#include "profile/profile.h"

// The path "-" is standard input. On success the caller owns *out.
MUST_CHECK struct error *profile_load(const char *path, struct profile **out);

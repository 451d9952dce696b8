// A slow call in words, for every format that people read.
#pragma once

#include "profile/profile.h"

// Its time, and when and where it ran. The caller frees it.
char *story_heading(const struct profile *profile, const struct slow_call *call);
// An array of owned sentences: its values, where its time went, and its callers, of which `is_whole` leaves none out.
char **story_lines(const struct profile *profile, const struct slow_call *call, bool is_whole);
// "size = 4096, name = a", or NULL if there are none. The caller frees it.
char *values_in_words(const struct shown_value *values);

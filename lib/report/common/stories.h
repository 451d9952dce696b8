// A slow call in words, for every format that people read.
#pragma once

#include "profile/profile.h"

char *stories_title(size_t count, bool is_new_side); // The caller frees it.
// Its time, and when and where it ran. The caller frees it.
char *story_heading(const struct profile *profile, const struct slow_call *call);
// An array of owned sentences: its values, where its time went, and its callers, of which `is_whole` leaves none out.
char **story_lines(const struct profile *profile, const struct slow_call *call, bool is_whole);
// "serve (a.c:12) <- main (a.c:40)" and "parse 90 ns in 2 calls", or NULL if there are none. The caller frees them.
char *callers_in_words(const struct slow_call *call, bool is_whole);
char *inside_in_words(const struct profile *profile, const struct slow_call *call, bool is_whole);
// "size = 4096, name = a", or NULL if there are none. The caller frees it.
char *values_in_words(const struct shown_value *values);

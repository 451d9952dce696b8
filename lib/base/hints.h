// What the compiler cannot know of the code through which every crossing or record passes.
#pragma once

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define HOT_PATH static inline __attribute__((always_inline))

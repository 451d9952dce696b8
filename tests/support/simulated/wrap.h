// Declares both names of a function that tests/programs.mk wraps, and begins the definition of the wrapper.
#pragma once

#define WRAP(result, name, ...)                                                                                        \
	result __real_##name(__VA_ARGS__);                                                                             \
	result __wrap_##name(__VA_ARGS__);                                                                             \
	result __wrap_##name(__VA_ARGS__)

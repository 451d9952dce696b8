// The types of the languages' own libraries that stand for something elsewhere: strings, slices and smart pointers.
#pragma once

#include "binary/types.h"

struct sequence {
	struct member data, length;
	struct type element;
};

// False for any type that is not a pointer and a count of elements.
bool type_sequence(struct binary *bin, const struct type *type, struct sequence *out);
// The std::string of libstdc++.
bool type_is_gnu_string(const struct type *type);
// The pointer within a std::unique_ptr or a std::shared_ptr.
bool type_smart_pointer(struct binary *bin, const struct type *type, struct member *out);

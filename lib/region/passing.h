// The calling conventions of the languages. These fill in `passed` and `is_passed`, as far as they can tell.
#pragma once

#include "region/signature.h"

void pass_as_c(struct binary *bin, struct signature *signature);
// Rust promises no convention, so this knows only the cases that have stayed the same through its releases.
void pass_as_rust(struct binary *bin, struct signature *signature);
// One parameter, or with the convention's `results` one result. It has no fragment if it goes on the stack.
void pass_as_go(struct binary *bin, const uint8_t *registers, struct argument_space *space,
		struct parameter *parameter);

#!/usr/bin/env bats
# The runtime's code, as objdump reads it. Its ways in save only the general registers and the arithmetic flags.
load helpers

@test "the runtime touches no vector register, makes no system call, and does not depend on the direction flag" {
	need_x86 'this list of instructions'
	need objdump
	objdump -d --no-show-raw-insn "$BUILD/runtime/runtime" >listing
	grep -q rdtsc listing
	run -1 grep -E '%[xyz]?mm[0-9]|%st\b|\bsyscall\b|%[de]s:\(%r[sd]i\)' listing
}

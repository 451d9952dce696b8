#!/usr/bin/env bats
load real

# gdb is C++, and each of its errors is an exception that passes through many frames.
@test "gdb, which throws" {
	need gdb
	# shellcheck disable=SC2034 # The helpers read it.
	INPUT=commands
	for ((i = 0; i < 20; i++)); do printf '%s\n' 'print 1 / 0' 'print missing' "print $i * 2"; done >commands
	alone 0 gdb -q -nx
	under_glob '*@libstdc++.so.6' '*@libgcc_s.so.1' '*@libc.so.6'
	under_each_engine '__cxa_*@libstdc++.so.6' '_Unwind_R*@libgcc_s.so.1' 'rl_*@libreadline.so.8'
	holds 'r("__cxa_throw") | .calls >= 40 and .unwound == .calls' jumps.json
	under_hot
}

#!/usr/bin/env bats
# doctor on the kernel's PMU driver.
load guest

@test "the self-test passes on real counters, by jumps, by traps and in turns" {
	user_access 1
	run -0 perforate doctor --self-test
	says 'for aarch64' 'perf_user_access 1' 'default path: jumps' 'counter reads: direct' 'ok    the worst, in turns' ' 0 failed'
	[ "$(grep -cE '^  ok +outer instructions +38 [^ ]+ +38$' <<<"$output")" = 2 ]
	says 'skip  branches' 'has no events for top-down'
}

@test "without user access, doctor gives the cure" {
	user_access 0
	run -0 perforate doctor
	says 'default path: jumps' 'counter reads: at a stop' 'of the calls were read' 'kernel.perf_user_access=1'
}

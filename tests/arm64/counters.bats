#!/usr/bin/env bats
# Events, groups and permissions on the kernel's PMU driver, with 6 counters and one for cycles. count_down(N) runs
# 2 * N + 2 instructions. Of the raw codes, only 0x8 (instructions) and 0x11 (cycles) count under QEMU.
load guest

# Twelve events that differ, and that all count the region's instructions, as the driver ignores config2.
TWELVE=$(printf 'armv8_pmuv3/event=0x8,config2=%d/,' {1..12})
TWELVE=${TWELVE%,}
HARDWARE='[r("count_down").events | del(.time)[]]'

@test "the guest has a PMU, and can run stubs" {
	machine_has pmu
	machine_has stubs
}

@test "traps and stubs agree within one run" {
	ENGINE=auto count -r outer -r spin nested
	holds '[.regions[].events.instructions | .total, .self, .min, .max] == [1200, 360, 120, 120, 840, 840, 42, 42]'
	holds '.engine == "patch"'
}

@test "cycles are not taken for instructions" {
	for engine in patch trap; do
		user_access 1
		perforate -q --engine=$engine -e cycles,instructions -r count_down -o out.json counted 100000 3
		holds ".engine == \"$engine\""
		holds 'r("count_down").events | .instructions.total == 600006 and (.cycles.total / 1200012 | between(0.999; 1.001))'
	done
}

@test "the default events count what the CPU has, and leave the rest null" {
	run -0 perforate -r count_down -o out.json counted 100000
	says 'IPC' '0.50'
	holds 'r("count_down").events | .instructions.total == 200002 and .["branch-misses"].total == null'
}

@test "the stall events open under QEMU and stay 0, so they are refused before the run" {
	run -125 perforate -e instructions,stalled-cycles-backend basic
	says "cannot count 'stalled-cycles-backend'" 'stays at 0'
	omits 'done' "'instructions'"
}

@test "twelve events take turns, are marked, and come within 1% on a long region" {
	perforate -q -e "$TWELVE" -r count_down -o out.json counted 100000000
	holds "$HARDWARE | length == 12 and all((.total / 200000002 | between(0.99; 1.01)) and (.marks | index(\"scaled\")))"
}

@test "on a short region, the events that never ran are null" {
	perforate -q -e "$TWELVE" -r count_down -o out.json counted 10
	holds "$HARDWARE | length == 12 and any(.total == null) and all(.total == null or .total == 22 or .marks != [])"
	holds "$HARDWARE | all(.total != 0)"
}

@test "with --passes all twelve are exact" {
	for access in 0 1; do
		user_access $access
		perforate -q --engine=patch --passes -e "$TWELVE" -r count_down -o out.json counted 3000000
		holds "$HARDWARE | length == 12 and all(.total == 6000002 and .marks == [])"
	done
}

@test "a group that is too big is refused before the run" {
	# The driver leaves a disabled leader out of its check, so it opens a group of seven, which never runs.
	run -125 perforate -g r1,r2,r3,r4,r5,r6,r8 basic
	says 'opens but never runs'
	omits 'done'
	run -125 perforate -g r1,r2,r3,r4,r5,r6,r7,r8 basic
	says 'does not fit'
	omits 'done'
	perforate -q -g r1,r2,r3,r4,r5,r8,cycles -r count_down -o out.json counted 10
	holds 'r("count_down").events.r8.total == 22'
}

@test "libpfm4's names, raw codes and the kernel's aliases count the same" {
	for event in INST_RETIRED arm_n1::INST_RETIRED:u r8 armv8_pmuv3/inst_retired/; do
		perforate -q -e $event -r count_down -o out.json counted 500 2
		holds "r(\"count_down\").events[\"$event\"].total == 2004"
	done
}

@test "compare catches 1% more instructions, and passes the same work" {
	gate=(compare -e instructions -r count_down --fail-if 'instructions>0.5%' -- counted 10000 :::)
	run -1 perforate "${gate[@]}" counted 10100
	says count_down '+1.0'
	run -0 perforate "${gate[@]}" counted 10000
}

@test "--count uses the PMU" {
	run -0 perforate --count -r outer -o out.json nested
	says "uses the CPU's counter"
	holds 'r("outer").events.instructions | .total == 1200 and .marks == []'
}

@test "an ordinary user gets calls, time and advice at paranoid level 3, and counts at level 2" {
	user_access 1
	guest_shell 'rm -f out.json; echo 3 >/proc/sys/kernel/perf_event_paranoid'
	run -0 guest su nobody -c 'perforate -r outer nested'
	says 'calls and time only' 'sysctl kernel.perf_event_paranoid=2' '10 calls'
	omits '--count'
	run -125 guest su nobody -c 'perforate -e instructions basic'
	says 'not permitted' 'kernel.perf_event_paranoid is 3'
	omits 'done'
	guest_shell 'echo 2 >/proc/sys/kernel/perf_event_paranoid'
	guest su nobody -c 'perforate -q --engine=patch -e instructions -r outer -o - nested' >out.json
	holds 'r("outer").events.instructions.total == 1200 and .engine == "patch"'
}

@test "a profile from Arm opens here, and profiles from x86-64 open there" {
	count -r outer nested
	run -0 "$PERFORATE" report out.json
	says '10 calls' '1,200'
	for command in 'report profile-v1.json' 'annotate profile-counted-v1.json'; do
		read -r verb file <<<"$command"
		guest perforate "$verb" "/testdata/$file" >there
		LC_ALL=C "$PERFORATE" "$verb" "$DATA/$file" >here 2>&1
		[ -s here ]
		diff <(echo "$(<here)") <(echo "$(<there)")
	done
	grep -q 'decl.*%ecx' there
}

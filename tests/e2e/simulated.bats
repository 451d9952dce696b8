#!/usr/bin/env bats
# The planner and --topdown over a simulated PMU, whose events count a fixed amount for each page fault:
# cycles 1200, instructions 2400, cache references 240 and misses 60, branches 600 and misses 12, others 120.
load helpers

TWELVE=cycles,instructions,branches,branch-misses,cache-references,cache-misses,r1,r2,r3,r4,r5,r6

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	need_counters
}

# simulate 'SETTINGS' ARGUMENT...
simulate() {
	SIMULATED_PMU=$1 "$BUILD/perforate-simulated" "${@:2}"
}

# The same, measuring 2 calls of 500 faults into out.json.
simulate_run() {
	simulate "$@" -r one_step -o out.json "$(program workload)" 2 500 0 100
}

group_sizes() {
	simulate "$@" --dry-run | awk -F, '/hardware group [0-9]/ { print NF }' | xargs
}

@test "events are packed into groups that run, on 4, 6 and 8 counters and beside a watchdog" {
	prints '4 4 4' group_sizes counters=4 -e $TWELVE
	prints '6 6' group_sizes counters=6 -e $TWELVE
	prints '8 4' group_sizes counters=8 -e $TWELVE
	prints '3 3 3 3' group_sizes 'counters=4 watchdog' -e $TWELVE
	prints 6 group_sizes counters=8
}

@test "a ratio's events, and a group's, stay together" {
	run -0 simulate 'counters=4 watchdog' --dry-run -e cycles,branches,r1,cache-misses,instructions,branch-misses,cache-references -g r2,r3
	says 'cycles, instructions' 'branches, branch-misses' 'cache-misses, cache-references' 'r2, r3'
	run -0 simulate counters=3 --dry-run -e r1,r2,r3,r4 --metric x=r1/r4
	says 'r1, r4'
}

@test "a group that is too big, or opens and never runs, is refused before the run" {
	run -125 simulate counters=4 -g r1,r2,r3,r4,r5 "$(program basic)"
	says 'does not fit'
	run -125 simulate 'counters=4 watchdog' -e '{r1,r2,r3,r4}' "$(program basic)"
	says 'opens but never runs' 'nmi_watchdog=0'
	omits 'done'
	run -125 simulate busy -e cycles "$(program basic)"
	says 'never runs'
	run -125 simulate '' -e bus-cycles "$(program basic)"
	says 'not on this machine'
	run -0 simulate_run busy
	holds 'r("one_step").events | .cycles.total == null and .cycles.marks == ["unavailable"] and .["page-faults"].total == 1000'
}

@test "what does not fit is scaled and marked, or exact with --passes; nothing is run again unasked" {
	simulate counters=4 -e $TWELVE sh -c 'echo run >>runs'
	[ "$(wc -l <runs)" = 1 ]
	run -0 simulate_run counters=4 -e $TWELVE
	says 'counted 33% of the time'
	holds 'r("one_step").events.cycles | .total == 1200000 and (.marks | index("scaled")) != null'
	simulate_run counters=4 -e $TWELVE --passes --prepare 'echo pass >>passes'
	[ "$(wc -l <passes)" = 3 ]
	holds 'r("one_step").events | .instructions.total == 2400000 and .r6.total == 120000 and ([.[].marks[]] - ["approximate"] == [])'
}

@test "a hybrid CPU's kinds of core are added, unscaled" {
	simulate_run 'hybrid counters=8' -e instructions
	holds 'r("one_step").events.instructions | .total == 2400000 and .marks == []'
}

@test "raw codes, PMU terms, aliases, libpfm's names and both spellings of cache events" {
	need_x86 'the simulated CPU'
	export LIBPFM_FORCE_PMU=skl
	simulate_run 'counters=8 0x10e=3 0x200010e=5 0x82d0=7 0x2c2=11' -q \
		-e 'r10e,cpu/event=0xe,umask=1,cmask=2/u,MEM-STORES,uops_retired:retire_slots,l1d-read-misses,L1-dcache-load-misses'
	holds '[r("one_step").events[].total][1:] == [3000, 5000, 7000, 11000, 120000]'
	run -0 simulate '' events
	says cycles L1-dcache-load-misses cpu/mem-stores/ UOPS_RETIRED:RETIRE_SLOTS
	omits bus-cycles
}

# Of 4 * 1000 slots: 400 undelivered, 1000 retired, and 1200 - 1000 + 4 * 50 wasted.
SKYLAKE='counters=8 model=0x55 0x3c=1000 0x19c=400 0x2c2=1000 0x10e=1200 0x10d=50'

@test "--topdown, from the command line to the tree, and again from the profile" {
	need_x86 'the simulated CPU'
	run -0 simulate_run "$SKYLAKE" --topdown
	grep -E 'frontend bound +~?10.0%' <<<"$output"
	grep -E 'backend bound +~?55.0% +(#|█)+ +<- bottleneck' <<<"$output"
	says 'Instructions wait for data'
	holds 'r("one_step").topdown | .shares == {frontend_bound: 0.1, bad_speculation: 0.1, backend_bound: 0.55, retiring: 0.25}'
	run -0 perforate report out.json
	says 'backend bound' '55.0%' '<- bottleneck'
}

@test "--topdown=2 takes turns or passes, and finds the level-2 bottleneck" {
	need_x86 'the simulated CPU'
	# Memory's part of the backend is (540 + 60) / (660 + 20 + 0.25 * 40 + 60) = 0.8.
	rates="$SKYLAKE 0x140014a3=540 0x40a6=60 0x40004a3=660 0x2a6=20 0x4a6=40"
	run -0 simulate_run "$rates" --topdown=2
	says 'scaled'
	holds 'r("one_step").topdown | .bottleneck == "memory_bound" and (.marks | index("scaled")) != null'
	simulate_run "$rates" --topdown=2 --passes
	holds 'r("one_step").topdown | (.shares.memory_bound | between(0.4399; 0.4401)) and all(.marks[]; . != "scaled")'
}

@test "an unknown CPU is refused by name, and a short region is marked" {
	need_x86 'the simulated CPU'
	run -125 simulate model=0x1a --topdown "$(program basic)"
	says 'Intel family 0x6, model 0x1a'
	run -125 simulate 'amd family=0x19 model=0x21' --topdown "$(program basic)"
	says 'Zen 3'
	simulate_run "$SKYLAKE" -q --topdown
	jq '.regions[0].events.time.total = 2000' out.json >short.json
	run -0 perforate report short.json
	says 'too short to trust'
}

@test "top-down shares compare" {
	need_x86 'the simulated CPU'
	simulate_run "$SKYLAKE" -q --topdown -n 6
	mv out.json old.json
	simulate_run "0x19c=1200 $SKYLAKE" -q --topdown -n 6
	perforate compare old.json out.json -o change.json -q
	holds '.regions[0].rows[] | select(.event == "frontend_bound") | .change | between(0.1999; 0.2001)' change.json
}

#!/usr/bin/env bats
# With jump probes a thread does not stop, and its figures stay right. The programs say what they saw, in said.json.
# shellcheck disable=SC2030,SC2031 # teardown runs in the same shell as its test.
load helpers

teardown() {
	[ -z "${STARTED:-}" ] || kill -KILL "$STARTED" 2>/dev/null || true
}

# With the default events, and with the default engine unless $ENGINE names one.
observe() {
	need_stubs
	perforate -q --engine="${ENGINE:-auto}" -o out.json "$@" >said.json
}

said() {
	jq -e ".$1" said.json
}

# Of thousands of rounds. The kernel may make a thread wait a few times for reasons of its own, as in a page fault.
never_stopped() {
	holds '.stops | below(20)' said.json
	holds '.trapping_sites == [] and .regions[].trapped_crossings == 0'
}

# ended REGION CALLS UNWOUND: no call is left open, and none is taken for a recursive one.
ended() {
	holds "r(\"$1\") | .calls == $2 and .outermost == $2 and .unwound == $3 and .unfinished == 0"
}

go_program() {
	[ -e "$PROGRAMS/no_stops_go" ] ||
		GOCACHE=$PROGRAMS/go GOPATH=$PROGRAMS/gopath go build -o "$PROGRAMS/no_stops_go" "$DATA/no_stops.go" >&2
	echo "$PROGRAMS/no_stops_go"
}

@test "the program sees each stop of a trap, and the profile counts them" {
	ENGINE='trap' observe -r outer -r inner "$(program no_stops)" calls
	holds '.stops >= 1999 * 6' said.json
	holds 'r("inner").trapped_crossings == 4000 * 2 and r("outer").trapped_crossings == 2000 * 6'
}

@test "millions of calls cause no stop" {
	ROUNDS=2000000 observe -r outer -r inner "$(program no_stops)" calls
	ended outer 2000000 0
	ended inner 4000000 0
	never_stopped
}

@test "the first calls of a function cause no stop" {
	observe -r outer -r inner "$(program no_stops)" first-calls
	ended outer 3 0
	holds '.stops == 0' said.json
}

@test "a call after a context switch causes no stop" {
	for events in time task-clock,page-faults,context-switches; do
		observe -e $events -r outer "$(program no_stops)" wakeups
		ended outer 2000 0
		never_stopped
	done
}

@test "a throw causes no stop" {
	need g++
	COMPILER=g++ compile throws no_stops.cc
	observe -r thrower -r passer -r catcher ./throws
	ended thrower 2000 2000
	ended passer 2000 2000
	ended catcher 2000 0
	never_stopped
}

@test "a longjmp causes no stop, with or without a saved mask" {
	for mode in longjmp siglongjmp; do
		observe -r leaper -r catcher -r inner "$(program no_stops)" $mode
		ended leaper 2000 2000
		ended catcher 2000 0
		ended inner 4000 0
		never_stopped
	done
}

@test "a swapcontext causes no stop" {
	observe -r resume -r yielder "$(program no_stops)" swapcontext
	ended resume 2000 0
	ended yielder 1999 0
	never_stopped
}

@test "calls on a coroutine's stack cause no stop" {
	observe -r outer -r inner "$(program no_stops)" coroutine
	ended outer 2000 0
	ended inner 4000 0
	never_stopped
}

@test "calls on an alternate signal stack cause no stop" {
	observe -r outer -r inner "$(program no_stops)" signal-stack
	ended outer 2000 0
	ended inner 4000 0
	never_stopped
}

@test "blocking and unblocking SIGTRAP causes no stop, and the mask and the handler stay the program's" {
	observe -r outer "$(program no_stops)" masks
	ended outer 4000 0
	never_stopped
}

@test "a dlopen with SIGTRAP blocked leaves the mask and the handler as they were" {
	observe -r outer -r cbrt@libm.so "$(program no_stops)" masked-dlopen
	ended cbrt@libm.so 1 0
	ended outer 4001 0
	never_stopped
}

@test "eight busy threads leave no site a trap" {
	for _ in 1 2 3 4 5; do
		observe -r outer -r inner "$(program no_stops)" busy-threads
		ended outer 16008 0
		ended inner 32016 0
		never_stopped
	done
}

@test "calls in Go cause no stop" {
	need go
	observe -r main.step "$(go_program)" calls
	ended main.step 100000 0
	# Go's scheduler signals and parks a running goroutine every 10 ms.
	holds '.stops | below(1000)' said.json
	holds 'r("main.step").trapped_crossings == 0'
}

@test "nor do those of a Go function that defers, whether it recovers or not" {
	need go
	observe -r main.guarded "$(go_program)" defers
	holds '.recovered == 100' said.json
	ended main.guarded 1000 0
	holds 'r("main.guarded").trapped_crossings == 0'
}

# A call's time lies between what it measures inside itself and what its caller measures. The 1% is for the clocks'
# rates and for the probes' cost.
@test "goroutines that sleep and migrate keep their total and self time" {
	need go
	observe -r main.doze -r main.nap "$(go_program)" sleepers
	ended main.doze "$(said calls)" 0
	ended main.nap "$(said calls)" 0
	holds 'r("main.nap") | .migrated > 0 and .events.time.min >= 0.99 * 2e6'
	holds "r(\"main.nap\").events.time | .self == .total and (.total | between(0.99 * $(said nap); 1.01 * ($(said waited) - $(said doze_self))))"
	holds "r(\"main.doze\").events.time.total | between(0.99 * ($(said nap) + $(said doze_self)); 1.01 * $(said waited))"
	holds "r(\"main.doze\").events.time.self | between(0.99 * $(said doze_self); 1.01 * ($(said waited) - 0.99 * $(said nap)))"
}

@test "calls in Go are exact under collections, stack growth and preemption by signal" {
	need go
	observe -r main.descend -r main.tick "$(go_program)" collections
	holds 'r("main.descend") | .calls == 24 * 201 and .outermost == 24 and .unwound == 0 and .unfinished == 0'
	ended main.tick "$(said ticks)" 0
}

@test "coroutines that move between threads keep their total and self time" {
	observe -r traveller -r rest "$(program own_clocks)" moving-coroutines
	ended traveller 40 0
	ended rest 40 0
	holds '[.regions[].migrated] == [40, 0]'
	holds "r(\"rest\").events.time.total >= 0.99 * $(said rest)"
	holds "r(\"traveller\") | .probe_time as \$probes | .events.time | .total + \$probes >= 0.99 * $(said traveller) and .min >= 0.99 * 3e6 and .self >= 0.99 * 40 * 2e6"
	holds "r(\"traveller\").events.time | .total - .self >= 0.99 * $(said rest)"
}

@test "-e time opens no perf event, with a region or without" {
	need_stubs
	run -0 perforate -q -e page-faults -r outer "$(program no_stops)" holdings
	says '[perf_event]'
	run -0 perforate -q -e time -r outer "$(program no_stops)" holdings
	says "$(realpath "$PERFORATE")"
	omits '[perf_event]'
	run -0 perforate -q -e time "$(program no_stops)" holdings
	omits '[perf_event]'
}

@test "a region that waits for a heavily probed thread is marked" {
	observe -r job -r step "$(program own_clocks)" job
	ended step 1000000 0
	holds 'r("job") | .events.time.marks != [] and (.notes | length > 0)'
}

@test "a leaf of some microseconds is not called rough" {
	observe -r short_leaf "$(program own_clocks)" short-leaves
	ended short_leaf 5000 0
	holds 'r("short_leaf") | .events.time.marks == [] and (.notes // []) == []'
}

@test "task-clock agrees with the thread's CPU clock over thousands of context switches" {
	observe -e task-clock,context-switches -r restless "$(program own_clocks)" restless
	holds '.sleeps > 1000' said.json
	# The two clocks differ in who pays for a switch, and for the time that a hypervisor takes.
	holds "r(\"restless\").events[\"task-clock\"] | .marks == [] and (.total / $(said cpu) | between(0.8; 1.25))"
	holds "r(\"restless\").events[\"context-switches\"].total >= $(said sleeps)"
}

@test "page faults are exact for thousands of regions, on new threads too" {
	compile many_regions many_regions.c -O1 -g0
	observe -e page-faults -r 'step????@many_regions' -r all_steps ./many_regions
	# shellcheck disable=SC2016 # This is jq's variable.
	holds '[.regions[] | select(.name != "all_steps") | (.name[4:] | tonumber % 4) as $pages |
		select(.calls == 5 and (.events["page-faults"] | [.min, .max, .total] == [$pages, $pages, 5 * $pages]))] | length == 2000'
	counted all_steps 5 15000 0
}

@test "--each loses no row of a million calls" {
	need_stubs
	ROUNDS=333334 perforate -q --each -e time -r outer -r inner -o rows.csv "$(program no_stops)" calls
	# Each region's calls are numbered from 1, and on one thread they end in that order.
	# shellcheck disable=SC2016 # These are awk's fields.
	prints '333334 666668 0' awk -F, 'NR > 1 && $2 != ++rows[$1] { gaps++ } END { print rows["outer"], rows["inner"], gaps + 0 }' rows.csv
}

@test "--timeline loses no call of a million" {
	ROUNDS=333334 observe -e time --timeline timeline.json -r outer -r inner "$(program no_stops)" calls
	prints 333334 grep -c '"name": *"outer"' timeline.json
	prints 666668 grep -c '"name": *"inner"' timeline.json
}

@test "eight threads that hammer a region compute the same through attaches and detaches" {
	need_machine attach
	"$(program hammer)" </dev/null >alone
	mkfifo control
	"$(program hammer)" <control >traced 3>&- &
	STARTED=$!
	exec 8>control
	eventually grep -q ready traced
	for ((i = 0; i < ${ATTACHES:-20}; i++)); do
		observe -r strike -r mix -p "$STARTED" --duration 30ms
		holds '.trapping_sites == [] and .regions[].unwound == 0'
		jq '.regions[0].calls' out.json >>calls
	done
	exec 8>&-
	wait "$STARTED"
	cmp alone traced
	jq -s add calls >sum.json
	holds '. > 0' sum.json
}

@test "calls cause no stop where pidfd_getfd is refused, as in Docker, or where connecting is" {
	need_stubs
	need_counters
	for call in pidfd_getfd connect; do
		"$(program forbid)" $call "$PERFORATE" -q -e page-faults,task-clock -r outer -o out.json "$(program no_stops)" calls >said.json
		never_stopped
		holds 'r("outer") | .calls == 2000 and .events["task-clock"].total > 0'
	done
}

@test "where both are refused, the reason has the real error, and the calls are still counted" {
	need_stubs
	need_counters
	run -0 "$(program forbid)" pidfd_getfd "$(program forbid)" connect "$PERFORATE" -V -e page-faults -r outer -o out.json \
		"$(program no_stops)" calls
	holds '.trapping_sites | length > 0 and all(test("handed to the program .Operation not permitted.*SYS_PTRACE"))'
	holds 'r("outer") | .calls == 2000 and .events["page-faults"].total != null'
	omits ulimit
}

@test "calls cause no stop in another network namespace" {
	unshare -rn true || skip_for_machine 'network namespaces are not permitted'
	need_counters
	observe -r outer -- unshare -rn "$(program no_stops)" calls
	never_stopped
	ended outer 2000 0
}

#!/usr/bin/env bats
# What the default command and --topdown do on real machines, as tests/support/simulated/ describes them. For each page
# fault it counts: cycles 1200, instructions 2400, branches 600 and misses 12, cache references 240 and misses 60.
# shellcheck disable=SC2016 # The filters have jq's variables.
load helpers

# Events' counts for each fault. By the makers' formulas, each set gives frontend bound 10%, bad speculation 10%,
# backend bound 55% and retiring 25%, and at level 2 fetch latency 5% and memory bound 44%.
#
# 2 * 1000 * (1 + 100 / 100) slots, of which 1200 - 1000 + 4 * 50 are wasted. Here and on Ice Lake, memory's part of the
# backend is (540 + 60) / (660 + 20 + 0.25 * 40 + 60).
STALLS='0x140014a3=540 0x40a6=60 0x20040a6=60 0x40004a3=660 0x2a6=20 0x4a6=40'
SKYLAKE="0x3c=1000 0x23c=100 0x13c=100 0x19c=400 0x2c2=1000 0x10e=1200 0x10d=50 0x400019c=50 0xc0=900 0x4c2=100 $STALLS"
# Of 4000 slots, the frontend has 440 - 40, the backend 2100 + 5 * 20, and fetch latency 5 * 48 - 40.
ICELAKE="0x400=4000 0x2c2=1000 0x19c=440 0x100d=40 0x2a4=2100 0x104010d=20 0x500019c=48 0x10e=1200 $STALLS"
GOLDEN_COVE='0x400=4000 0x1a4=4000 0x2c2=1000 0x19c=440 0x10ad=40 0x2a4=2200 0x600019c=40 0x8a4=300 0x10a4=1760'
GRACEMONT='0x3c=800 0x71=400 0x74=2200 0xc2=1000'
# 6000 slots: 6 * 1000 cycles on Zen 4, and 8 * 750 on Zen 5.
ZEN='0x1000001a0=600 0x100001ea0=3300 0xc1=1500 0x7aa=2100 0x2d6=1000 0xa2d6=800'
ZEN4="0x76=1000 0x1060001a0=50 $ZEN"
ZEN5="0x76=750 0x1080001a0=37 $ZEN"
# 8 * 500 slots. The 10 mispredicts move 2% from the frontend and 6% from the backend.
NEOVERSE='0x11=500 0x10=10 0x3e=480 0x3d=2440 0x3f=2920 0x3a=1000 0x3b=1080'

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	need_x86 'the simulated CPU'
	need_stubs
	need_machine rdpmc-faults
}

# Sets the machine. Its turns are short, so that a short run has many.
on() {
	export SIMULATED_PMU="$* turn=50"
	echo "on $1"
}

simulate() {
	PERFORATE=$BUILD/perforate-simulated perforate "$@"
}

# simulate_calls CALLS PAGES [OPTION...]: measures into out.json, and leaves the output on one line.
simulate_calls() {
	run -0 simulate "${@:3}" -r one_step -o out.json "$(program workload)" "$1" "$2" 0
	output=$(tr -s ' \n' ' ' <<<"$output")
}

# plans 'SIZES' [OPTION...]: the hardware groups have so many events each.
plans() {
	COLUMNS=1000 run -0 simulate --dry-run "${@:2}"
	prints "$1" awk -F, '/hardware group [0-9]+:/ { printf "%s%d", gap, NF; gap = " " }' <<<"$output"
}

# reads WAY CALLS: the calls were counted by jumps, and none trapped.
reads() {
	holds ".engine == \"patch\" and .counter_reads == \"$1\" and .trapping_sites == [] and
		(r(\"one_step\") | .calls == $2 and .trapped_crossings == 0)"
}

# counts exact|scaled FAULTS EVENT...
# No real instruction is counted, so what is taken off for the jump into a patch leaves a total short by one a call.
counts() {
	holds '{cycles: 1200, instructions: 2400, branches: 600, "branch-misses": 12, "cache-references": 240,
		"cache-misses": 60} as $rates | r("one_step") | .calls as $calls | ("'"${*:3}"'" | split(" ")[]) as $name |
		($rates[$name] * '"$2"') as $due | .events[$name] | .marks -= ["approximate"] |
		if "'"$1"'" == "exact" then .marks == [] and (.total | between($due - $calls; $due))
		else .marks == ["scaled"] and (.total | between($due * 0.75; $due * 1.25)) end'
}

PAIRS=(branches branch-misses cache-references cache-misses)

all_default_events_fit() {
	plans 6
	simulate_calls 10 400
	reads direct 10
	counts exact 4000 cycles instructions "${PAIRS[@]}"
	says 'IPC 2.00; branch misses 2.0%; cache misses 25.0%'
	omits scaled
	omits 'perforate:'
}

default_pairs_take_turns() {
	plans '2 2 2'
	says 'hardware group 1: cycles, instructions' 'group 1 keeps its counters, and is exact. The other 2 take turns'
	simulate_calls 10 400
	reads direct 10
	counts exact 4000 cycles instructions
	counts scaled 4000 "${PAIRS[@]}"
	says 'IPC 2.00; branch misses ~2.0%; cache misses ~25.0%' 'scaled, as they were counted' \
		'(--passes is exact): branches, branch-misses, cache-references, cache-misses'
	omits 'perforate:'
}

# breaks_down LEVEL 'SIZES' MODEL [OPTION...]: the shares are exact from one group, and scaled from more.
breaks_down() {
	local marks='[]' error=0.001 bottleneck=backend_bound
	local shares='frontend_bound: 0.1, bad_speculation: 0.1, backend_bound: 0.55, retiring: 0.25'
	[[ $2 != *' '* ]] || marks='["scaled"]' error=0.1
	[ "$1" = 1 ] || bottleneck=memory_bound shares+=', fetch_latency: 0.05, memory_bound: 0.44'
	plans "$2" --topdown="$1" "${@:4}"
	says "Top-down level $1, by the formulas of $3."
	simulate_calls 10 400 --topdown="$1" "${@:4}"
	holds "r(\"one_step\").topdown | .bottleneck == \"$bottleneck\" and .marks - [\"approximate\"] == $marks and
		(.shares as \$found | {$shares} | to_entries | all(\$found[.key] - .value | fabs < $error))"
	says '<- bottleneck'
	omits '-0.0%'
	if [ "$marks" = '[]' ]; then omits scaled; else says 'take turns and are scaled; --passes counts them exactly'; fi
}

breaks_down_with_jumps() {
	breaks_down "$@"
	reads direct 10
	omits 'costs'
}

# Reading for all these calls would take far more than a tenth of the run.
default_events_are_read_for_some_calls() {
	plans 6
	simulate_calls 1 400
	reads "$1" 1
	counts exact 400 cycles instructions "${PAIRS[@]}"
	omits 'perforate:'
	simulate_calls 20000 1
	reads "$1" 20000
	counts scaled 20000 cycles instructions "${PAIRS[@]}"
	holds 'r("one_step").events | .["page-faults"].total == 20000 and .time.marks - ["approximate"] == [] and
		(.cycles.sampled | below(0.5))'
	says 'reading the hardware counters costs' 'us a call here' 'for only some calls' 'scaled, as they were read for'
}

need_both_kinds_of_core() {
	if ! taskset -c 0 true || ! taskset -c 1 true; then skip_for_machine 'CPUs 0 and 1 are not both available'; fi
}

@test "Skylake, with SMT and the watchdog" {
	on skylake "$SKYLAKE"
	default_pairs_take_turns
	breaks_down_with_jumps 1 '4 3' skylake/thread
	breaks_down_with_jumps 2 '4 4 4 5' skylake/thread
	on skylake watchdog=0
	plans 6
}

@test "Ice Lake" {
	on icelake "$ICELAKE"
	all_default_events_fit
	breaks_down_with_jumps 1 6 icelake/events
	breaks_down_with_jumps 2 '9 5 5' icelake/events
}

@test "Sapphire Rapids" {
	on sapphirerapids "$GOLDEN_COVE"
	all_default_events_fit
	breaks_down_with_jumps 1 5 goldencove/events
	breaks_down_with_jumps 2 9 goldencove/events
}

@test "Alder Lake, on both kinds of core and on either" {
	need_both_kinds_of_core
	on alderlake "$GOLDEN_COVE $GRACEMONT"
	all_default_events_fit
	simulate_calls 10 40 --cpu 1
	reads direct 10
	counts exact 400 cycles instructions "${PAIRS[@]}"
	breaks_down_with_jumps 1 5 goldencove/events
	says 'cpu_core cores only, so the program runs there'
	breaks_down_with_jumps 2 9 goldencove/events
	breaks_down_with_jumps 1 4 gracemont/events --cpu 1
	run -0 simulate --topdown "$(program processes)" surroundings </dev/null
	grep -E '^Cpus_allowed:[[:space:]0,]*1$' <<<"$output"
}

@test "an rdpmc that faults after a move to a smaller core is tried again" {
	on alderlake refused=20
	simulate_calls 20 100
	reads direct 20
	counts exact 2000 cache-references cache-misses
}

@test "a program that loses the right to rdpmc runs on, and its figures are marked" {
	on icelake refused=1
	simulate_calls 20 100
	says 'may no longer read the hardware counters'
	holds 'r("one_step").events["cache-misses"] | (.marks | index("partial")) and (.total | between(60 * 1500; 60 * 3000))'
}

@test "Zen 2 and 3, with the watchdog" {
	for zen in zen2 zen3; do
		on $zen
		default_pairs_take_turns
		for level in 1 2; do
			run -125 simulate --topdown=$level "$(program workload)"
			says 'has no events for top-down analysis' 'read IPC and the miss rates'
		done
	done
}

@test "Zen 4 and 5, with the watchdog" {
	for zen in "zen4 $ZEN4" "zen5 $ZEN5"; do
		on "$zen"
		default_pairs_take_turns
		breaks_down_with_jumps 1 5 "${zen%% *}/watchdog"
		breaks_down_with_jumps 2 '5 5 1' "${zen%% *}/watchdog"
	done
	on zen4 watchdog=0
	plans 6
	plans 6 --topdown
}

@test "beside the watchdog, one run a side gates on instructions" {
	on zen4
	local compare=(simulate compare -n 1 -r one_step --fail-if 'instructions>1%' -- "$(program workload)" 5 100 0 :::)
	run -0 "${compare[@]}" "$(program workload)" 5 100 0
	run -1 "${compare[@]}" "$(program workload)" 5 103 0
	says instructions '+3.0%'
}

@test "a call that is too short for every group to have a turn says what it lacks, and why" {
	SIMULATED_PMU='zen4 turn=100000000' simulate_calls 1 10
	counts exact 10 cycles instructions branches branch-misses
	holds 'r("one_step").events["cache-misses"] | .total == null and .marks == ["unavailable"]'
	says 'had no turn on the counters' '(--passes is exact): cache-references, cache-misses'
}

@test "KVM, where rdpmc is slow" {
	on kvm "$GOLDEN_COVE"
	default_events_are_read_for_some_calls slow
	says 'a hypervisor intercepts each read' 'name events with -e'
	# Without the fixed counter of slots, the nine events of level 2 do not fit.
	breaks_down 1 5 goldencove/programmable
	reads slow 10
	says 'a hypervisor intercepts each read'
	breaks_down 2 '8 1' goldencove/programmable
	reads slow 10
}

@test "KVM's filtered events are unavailable by default, and refused when they are named" {
	on kvm filtered "$GOLDEN_COVE"
	plans 4
	says 'unavailable: cache-references, cache-misses'
	simulate_calls 1 400
	counts exact 400 cycles instructions branches branch-misses
	holds 'r("one_step").events | .["cache-references", "cache-misses"] | .total == null and .marks == ["unavailable"]'
	says "cannot count 'cache-references', 'cache-misses'" 'a hypervisor filters events'
	omits 'cache misses'
	for option in --events=cache-misses --topdown --topdown=2; do
		run -125 simulate $option "$(program basic)"
		says 'cannot count' 'at 0 on work that must move' 'measure on bare metal'
		omits 'done'
	done
}

@test "on KVM, a breakdown from impossible counts has no bottleneck and no advice" {
	on kvm "0x2c2=8000 $GOLDEN_COVE"
	simulate_calls 1 400 --topdown
	holds 'r("one_step").topdown | .marks == ["unavailable"] and .bottleneck == null'
	says 'more was retired than there were slots'
	omits bottleneck
	omits 'The core'
}

@test "Neoverse, where programs may not read the counters" {
	on neoverse "$NEOVERSE"
	default_events_are_read_for_some_calls stop
	says 'programs may not read them' 'to allow it: '
	breaks_down 1 7 neoverse-v2/events
	holds '.engine == "trap" and .counter_reads == "stop" and r("one_step").trapped_crossings == 20'
	says 'programs may not read them' 'to allow it: '
	run -125 simulate --topdown=2 "$(program workload)"
	says 'has only level 1 of top-down'
	on neoverse user_access
	all_default_events_fit
}

@test "threads that are shorter than a turn begin with different groups" {
	cat >short.c <<-'END'
		#include <pthread.h>
		#include <stdlib.h>
		#include <string.h>
		#include <sys/mman.h>
		__attribute__((noipa)) void *touch(void *pages) { return memset(pages, 1, 10 * 4096); }
		int main(void) {
			for (int i = 0; i < 12; i++) {
				pthread_t thread;
				pthread_create(&thread, 0, touch, mmap(0, 10 * 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
				pthread_join(thread, 0);
			}
		}
	END
	gcc -O1 -pthread -o short short.c
	for engine in patch trap; do
		SIMULATED_PMU='zen4 turn=10000000' simulate -q --engine=$engine -r touch -o out.json ./short
		holds 'r("touch").events | all(.branches, .["cache-references"]; .total > 0 and (.marks | index("scaled")))'
	done
}

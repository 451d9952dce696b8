#!/usr/bin/env bats
# The newer CPUs of --topdown, and the list of events, over the simulated PMU.
load helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	need_counters
	need_x86 'the simulated CPU'
}

simulate() {
	SIMULATED_PMU=$1 PERFORATE=$BUILD/perforate-simulated perforate "${@:2}"
}

@test "Zen 6 and Clearwater Forest get their breakdowns" {
	# Each has 8000 slots for a page fault.
	for machine in 'amd family=0x1a model=0x50 counters=6 0x76=1000 0x1000001a0=800 0x100001ea0=4400 0xc1=2000 0x7aa=2800 0x1000060a0=0' \
		'model=0xdd counters=8 0x19c=800 0x2a4=4400 0x2c2=2000 0x73=800'; do
		simulate "$machine" -q --topdown -r one_step -o out.json "$(program workload)" 1 100 0
		holds 'r("one_step").topdown | .bottleneck == "backend_bound" and .reason == null and
			(.shares | del(.smt_contention)) == {frontend_bound: 0.1, bad_speculation: 0.1, backend_bound: 0.55, retiring: 0.25}'
	done
}

@test "a level that the maker has not published is refused, with the name of the CPU" {
	run -0 simulate 'family=18 model=1 counters=8' --topdown --dry-run true
	says coyotecove
	run -125 simulate 'family=18 model=1 counters=8' --topdown=2 true
	says coyotecove 'published no formulas for level 2'
}

@test "an event that a hypervisor filters is not listed" {
	run -0 simulate '' events -l hardware
	says branch-misses cache-misses
	run -0 simulate filtered events -l hardware
	says branch-misses
	omits cache-misses
}

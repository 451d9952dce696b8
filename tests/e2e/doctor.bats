#!/usr/bin/env bats
# The path that doctor reports, and its self-test. Checks of real counters pass in tests/arm64/doctor.bats.
load helpers

# simulated MACHINE ARGUMENT...: long lines are joined again.
simulated() {
	SIMULATED_PMU=$1 timeout --foreground --signal=KILL 120 "$BUILD/perforate-simulated" "${@:2}" | unfold
}

unfold() {
	tr -s ' \n' '  '
}

# Sets CALLS and STOPS from the output.
read_path() {
	[[ $output =~ default\ path:\ $1\;\ a\ call\ costs\ [0-9.]+\ [nu]s,\ and\ ([0-9]+)\ calls\ stopped\ the\ thread\ ([0-9]+)\ time ]] ||
		fail "the path is not by $1" "$output"
	CALLS=${BASH_REMATCH[1]} STOPS=${BASH_REMATCH[2]}
}

@test "doctor measures the default path, also when stripped and with perf_event_open refused" {
	need_stubs
	strip -o stripped "$PERFORATE"
	run -0 "$(program forbid)" perf ./stripped doctor
	read_path jumps
	[ $((STOPS * 2)) -lt "$CALLS" ]
	says 'lacking  default events: counted: time; unavailable: ' task-clock
}

@test "a machine on which calls trap is told so, with the stops and the reason" {
	need_stubs
	run -0 "$(program forbid)" shmget "$PERFORATE" doctor
	read_path traps
	[ "$STOPS" -gt "$CALLS" ]
	says 'lacking  default path' 'no jumps, because memory could not be shared'
}

@test "where a read is a stop, doctor gives its cost and the cure" {
	need_stubs
	run -125 simulated 'zen4 user_access=0' doctor # The simulated count of instructions is BROKEN.
	read_path jumps
	[ "$STOPS" -gt 0 ]
	says 'lacking counter reads: at a stop' 'us to a call' 'to allow it: ' 'nmi_watchdog=0'
	omits 'note:'
}

@test "without ptrace, doctor has no path to tell, and the self-test fails" {
	# LeakSanitizer, where perforate is built with it, needs ptrace too.
	export ASAN_OPTIONS=detect_leaks=0
	run -125 "$(program forbid)" ptrace "$PERFORATE" doctor
	says 'BROKEN   ptrace'
	omits 'default path'
	run -125 "$(program forbid)" ptrace "$PERFORATE" doctor --self-test=counts
	says 'FAIL  cannot measure a copy of perforate' '0 passed, 2 failed'
}

@test "without a PMU the self-test checks what it can, skips the rest aloud, and names nobody" {
	need_stubs
	if machine_has pmu; then skip_for_machine 'it has a PMU'; fi
	mkdir private-folder
	cp "$PERFORATE" private-folder/private-name
	run -0 private-folder/private-name doctor --self-test
	says "kernel: $(uname -r)" "perf_event_paranoid $(cat /proc/sys/kernel/perf_event_paranoid)" 'PMU: none' \
		'hypervisor: ' 'default path: jumps' 'skip  instructions: this machine has no PMU' ' 0 failed'
	[ "$(grep -cE '^  ok +page faults +50 \+-0.25 +50' <<<"$output")" = 2 ]
	[ "$(grep -cE '^  ok +calls in all' <<<"$output")" = 2 ]
	grep -E '^  ok +context switches' <<<"$output"
	omits private
}

@test "hardware: the self-test's counts are right" {
	need_machine pmu
	run -0 perforate doctor --self-test=counts
	says 'ok    inner instructions'
}

@test "with one CPU to use, the move to another is skipped" {
	need_counters
	run -0 taskset -c "$(one_cpu)" "$PERFORATE" doctor --self-test=switches
	says 'skip  there is no other CPU'
	omits 'fresh pages'
}

# The simulated counters count only at page faults, so they miss the work of these loops.
@test "counters that miss the work fail the self-test" {
	need_counters
	run -125 simulated 'counters=8' doctor --self-test=counts --self-test=faults
	says 'FAIL inner instructions 10 +-' 'FAIL outer instructions 38 +-' 'FAIL outer branches 10 +-' 'ok page faults 50'
	omits 'ok outer'
}

@test "each kind of core is checked" {
	need_counters
	taskset -c 0 true && taskset -c 1 true || skip_for_machine 'the simulated cores are CPUs 0 and 1'
	run -125 simulated 'counters=8 hybrid' doctor --self-test=cores
	says 'on cpu_core ok calls in all' 'on cpu_atom ok calls in all' 'between cpu_core and cpu_atom in a region ok context'
}

@test "top-down fails on counters that stay at 0, and is skipped on a CPU that has none" {
	need_counters
	run -125 simulated 'neoverse' doctor --self-test=top-down
	says 'level 1, by the formulas of neoverse-v2' 'FAIL cache misses: backend bound over 50% null' '0 passed, 5 failed'
	says 'counts: ' 'OP_RETIRED 0'
	run -0 simulated 'counters=8 amd family=0x17 model=0x31' doctor --self-test=top-down
	says 'skip ' 'has no events for top-down' '0 passed, 0 failed, 1 skipped'
}

@test "events that a hypervisor filters are named, and fail the self-test" {
	need_counters
	run -125 simulated 'kvm filtered user_access=0' doctor
	says 'lacking top-down: cannot count' 'unavailable: cache-references, cache-misses they open, but stay at 0'
	run -125 simulated 'kvm filtered user_access=0' doctor --self-test=top-down
	says 'FAIL cannot count' 'stay at 0' '0 passed, 2 failed'
}

@test "the self-test's functions have the counts that it expects" {
	need_x86 'counting by translation'
	need_unsanitized 'a sanitizer takes long to start under --count'
	# The workloads are nested calls, a loop and a sleep, each for the least time.
	for workload in 1 2 4; do
		perforate -q --count -r 'arch_loop_*' -o $workload.json "$PERFORATE" __workload $workload 0 0 0 1 >/dev/null
	done
	# shellcheck disable=SC2016 # That is a variable of jq.
	each='.calls as $calls | [.events | .instructions, .branches | .total, .self | . / $calls]'
	holds "r(\"arch_loop_leaf\") | $each == [10, 10, 2, 2]" 1.json
	holds "r(\"arch_loop_outer\") | $each == [38, 8, 10, 4]" 1.json
	holds "r(\"arch_loop_spin\") | $each == [200003, 200003, 100001, 100001]" 2.json
	holds "r(\"arch_loop_syscall\") | ${each}[0] == 4005" 4.json
}

@test "an unknown part is refused, with the list" {
	run -125 perforate doctor --self-test=count
	says "there is no part 'count'" 'counts, faults, switches, turns, cores and top-down'
	run -125 perforate doctor --self-test counts
	says '--self-test=counts'
	run -125 perforate __workload 99 1 0 0 1
}

#!/usr/bin/env bats
# With jump probes a thread does not stop, wherever it is and whatever its thread pointer. The fixtures print what they saw.
load guest

# observe ARGUMENTS..., with the default events, which the stubs read themselves.
observe() {
	user_access 1
	perforate -q --engine=patch -o out.json "$@" >said.json
}

# Of 2,000 rounds.
never_stopped() {
	holds '.stops | below(20)' said.json
	holds '.engine == "patch" and .trapping_sites == [] and .regions[].trapped_crossings == 0'
}

# ended REGION CALLS UNWOUND: no call is left open, and none is taken for a recursive one.
ended() {
	holds "r(\"$1\") | .calls == $2 and .outermost == $2 and .unwound == $3 and .unfinished == 0"
}

@test "the first calls of a function cause no stop" {
	observe -r outer -r inner no_stops first-calls
	ended outer 3 0
	holds '.stops == 0' said.json
}

@test "calls cause no stop: back to back, after a context switch, and on other stacks" {
	for mode in calls wakeups coroutine signal-stack; do
		observe -e time,task-clock,page-faults -r outer -r inner no_stops $mode
		ended outer 2000 0
		ended inner 4000 0
		never_stopped
	done
}

@test "a throw, a longjmp, a swapcontext and a change of mask cause no stop" {
	observe -r thrower -r catcher throws
	ended thrower 2000 2000
	ended catcher 2000 0
	never_stopped
	observe -r leaper -r catcher no_stops siglongjmp
	ended leaper 2000 2000
	ended catcher 2000 0
	never_stopped
	observe -r resume -r yielder no_stops swapcontext
	ended resume 2000 0
	ended yielder 1999 0
	never_stopped
	observe -r outer no_stops masks
	ended outer 4000 0
	never_stopped
}

@test "eight busy threads leave no site a trap" {
	observe -e time -r outer -r inner no_stops busy-threads
	ended outer 16008 0
	ended inner 32016 0
	never_stopped
}

@test "a static program keeps its jumps when it gets a thread pointer" {
	observe -r __libc_setup_tls -r outer no_stops-static calls
	ended __libc_setup_tls 1 0
	ended outer 2000 0
	never_stopped
}

@test "threads with the same thread pointer trap, say why, and are counted apart" {
	observe -e instructions --per-thread -r outer stubs twins
	holds '[r("outer").threads[] | [.calls, .events.instructions.total]] | sort == [[5, 600], [10, 1200]]'
	holds '.trapping_sites != [] and (.trapping_sites | all(contains("share a thread pointer")))'
}

@test "signals at any instruction of a stub or the runtime change no register, and lose no call" {
	for events in time instructions; do
		observe -e $events "$(between stubs at_trip at_next)" stubs interrupted
		ended at_trip "$(<said.json)" 0
		holds '.engine == "patch" and .trapping_sites == []'
	done
	# A trip has 2 instructions, and those of the handler if that interrupts it.
	holds 'r("at_trip").events.instructions | .min == 2 and .max > 2 and (.histogram | length == 2)'
}

@test "a thread that loses the right to read its counters goes on, and its counts are not called exact" {
	observe -e instructions -r outer stubs revoked
	ended outer 8 0
	holds '.trapping_sites == [] and (r("outer").events.instructions | .total == null or .marks != [])'
}

# The guest skips the time for which it sleeps. A sleep may last a thousandth longer than was asked.
@test "calls of 1 to 12 seconds overflow nothing" {
	observe -e time -r doze stubs long-calls
	holds 'r("doze").events.time | [.min / 1e9, .max / 12e9, .total / 78e9] | all(between(0.998; 1.002))'
}

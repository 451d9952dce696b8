#!/usr/bin/env bats
# A machine without hardware counters, as most virtual ones are.
# shellcheck disable=SC2034 # guest.bash reads it.
CPU=neoverse-n1,pmu=off
load guest

@test "the guest has software counters only" {
	machine_has counters
	run -1 machine pmu
}

@test "the default events fall back to software, with one line that says so" {
	run -0 perforate --engine=patch -r work -o out.json basic
	[ "$(grep -c PMU <<<"$output")" = 1 ]
	omits '--count'
	counted work 3 60
	holds '.engine == "patch" and r("work").events.instructions.total == null'
}

@test "a hardware event is refused before the run, though libpfm4 knows its name" {
	for event in instructions INST_RETIRED r8; do
		run -125 perforate -e $event basic
		says 'not on this machine' 'virtual PMU'
		omits 'done'
	done
}

@test "--count says that there is no counter" {
	run -125 perforate --count -r work basic
	says "--count needs the CPU's instruction counter" 'no PMU'
	omits 'done'
}

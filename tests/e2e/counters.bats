#!/usr/bin/env bats
# Events on the real kernel: software, tracepoints, breakpoints, refusals; and hardware where there is a PMU.
load helpers

@test "the default events, and one line when there is no PMU" {
	need_counters
	run -0 perforate -r work -o out.json "$(program basic)"
	holds 'r("work").events | has("time") and has("task-clock") and has("context-switches") and .["page-faults"].total == 60'
	if machine_has pmu; then omits PMU; else [ "$(grep -c PMU <<<"$output")" = 1 ]; fi
}

@test "the stops' switches and time are billed to no region" {
	need_counters
	perforate -q --engine=trap -e @software -r all_steps -r one_step -o out.json "$(program workload)" 3000 0 0
	# 6,000 stops are inside all_steps. What is left is real preemption, and the noise of the stops' cost.
	holds 'r("all_steps") | (.events["context-switches"].total | below(1500)) and .events.time.total >= 0 and .events.time.total < .probe_time'
	holds 'r("all_steps").events | .["task-clock"].total >= 0 and .["task-clock"].total <= .time.total'
}

@test "context switches are counted for an ordinary user too" {
	need_machine unprivileged-counters
	as_ordinary_user -q -r nanosleep -o - -- sleep 0.05 >out.json
	holds 'r("nanosleep") | .calls == 1 and .events["context-switches"].total >= 1 and .off_cpu > 40e6'
	perforate -q -e cs -r one_step -o out.json "$(program workload)" 20 0 0 2000
	holds 'r("one_step").events.cs | .total >= 20 and (.p50 | between(1; 2)) and .canonical == "context-switches"'
}

@test "spelling, sets, additions, groups and duplicates" {
	need_counters
	perforate -q -e ' Page-Faults , faults:u' -e '{minor-faults,major-faults}' -g task-clock,cpu-clock -r work -o out.json "$(program basic)"
	holds '[.events[].name] == ["time", "Page-Faults", "minor-faults", "major-faults", "task-clock", "cpu-clock"]'
	holds 'r("work").events | .["Page-Faults"].total == 60 and .["minor-faults"].total == 60'
	perforate -q -e +minor-faults -r work -o out.json "$(program basic)"
	holds '[.events[].name][-4:] == ["task-clock", "page-faults", "context-switches", "minor-faults"]'
	perforate -q -e @memory,page-faults -r work -o out.json "$(program basic)"
	counted work 3 60
	machine_has pmu || holds 'r("work").events["dTLB-loads"] | .total == null and .marks == ["unavailable"]'
}

@test "a metric brings its events, and is computed again from a saved profile" {
	need_counters
	perforate -q -e time --metric 'each=faults/calls' --metric 'odd=1000*(minor-faults-10)/page-faults' -r work -o out.json "$(program basic)"
	holds 'r("work").metrics | .each.value == 20 and (.odd.value | between(833.3; 833.4))'
	run -0 perforate report out.json
	grep -E '^  each +20$' <<<"$output"
	grep -E '^  odd +833$' <<<"$output"
}

@test "breakpoint events, by symbol and by address" {
	need_machine debug-registers
	for flag in -pie -no-pie; do
		compile basic basic.c "$flag"
		perforate -q -e "mem:watched:w,mem:$(address_of basic watched)/8:rw,mem:descend:x" -r outer -r main -o out.json ./basic
		holds '[r("outer").events[].total][1:] == [3, 3, 0] and [r("main").events[].total][1:] == [3, 3, 5]'
	done
	perforate -q -e mem:watched:w -o out.json ./basic
	holds '.regions[0].events["mem:watched:w"].total == 3'
	run -125 perforate -e mem:unwatched -r outer ./basic
	says "no symbol 'unwatched'"
	omits 'done'
}

@test "tracepoints" {
	traced() {
		unshare -m sh -c 'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; exec "$@"' sh "$@"
	}
	traced test -e /sys/kernel/tracing/events/syscalls/sys_enter_clock_nanosleep ||
		skip_for_machine 'tracepoints cannot be read'
	traced "$PERFORATE" -q -e syscalls:sys_enter_clock_nanosleep -r all_steps -r one_step -o out.json "$(program workload)" 7 0 0 1
	holds '.regions[].events["syscalls:sys_enter_clock_nanosleep"].total == 7'
	run -0 traced "$PERFORATE" -l trace
	says syscalls:sys_enter_clock_nanosleep
}

@test "kernel-mode faults count only when asked for" {
	need_machine kernel-counters
	printf '#include <fcntl.h>\n#include <unistd.h>\n#include <sys/mman.h>\nint fd; char *p;
		void fill(void) { for (int i = 0; i < 50; i++) read(fd, p + 65536 * i, 1); }
		int main(void) { fd = open("/bin/sh", O_RDONLY); p = mmap(0, 50 * 65536, 3, 0x22, -1, 0);
			madvise(p, 50 * 65536, MADV_NOHUGEPAGE); read(fd, p, 0); fill(); }' >fill.c
	gcc -o fill fill.c
	perforate -q -e page-faults,page-faults:k -r fill -o out.json ./fill
	holds 'r("fill").events | .["page-faults"].total == 0 and .["page-faults:k"].total == 50'
	measure --kernel -r fill ./fill
	counted fill 1 50
	measure --kernel --exclude-user -r work "$(program basic)"
	counted work 3 0
}

@test "where perf_event_open is refused, calls and time remain" {
	forbid=("$(program forbid)" perf "$PERFORATE")
	run -0 "${forbid[@]}" -r work -r idle -o out.json "$(program basic)"
	says 'calls and time only' 'cap-add PERFMON'
	holds 'r("work") | .calls == 3 and .events.time.total > 0'
	holds '.regions[].events | .["page-faults"], .["context-switches"] | .total == null and .marks == ["unavailable"]'
	run -125 "${forbid[@]}" -e page-faults "$(program basic)"
	says "cannot count 'page-faults': not permitted"
	omits 'done'
	run -0 "${forbid[@]}" doctor
	says 'lacking  perf_event_open' 'cap-add PERFMON'
}

@test "not permitted is told from not on this machine" {
	need_counters
	if [ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ]; then
		run -125 as_ordinary_user -e page-faults:k true
		says 'not permitted' 'perf_event_paranoid=1'
	fi
	if machine_has pmu; then skip_for_machine 'it has a PMU'; fi
	run -125 perforate -e cycles true
	says 'not on this machine'
	run -125 perforate --topdown true
	says 'no PMU'
}

@test "every event that is listed can be counted" {
	need_counters
	perforate events -l software | awk '/^  / { print $1 }' >listed
	mapfile -t names <listed
	[ "${#names[@]}" -ge 6 ]
	for name in "${names[@]}"; do
		perforate -q -e "$name" -o out.json true
		holds ".regions[0].events[\"$name\"].total != null"
	done
	run -0 perforate events 'M*-FAULTS'
	says minor-faults major-faults
	omits task-clock
}

@test "doctor checks a count of known size" {
	need_counters
	run -0 perforate doctor
	says 'ok       ptrace' 'ok       page-faults: counted 1' 'PMU' 'watchdog' 'top-down' 'paranoid'
}

@test "--dry-run prints the sites and the plan, and runs nothing" {
	need_counters
	run -0 perforate --dry-run -e page-faults,cs -r work "$(program basic)"
	says "$(address_of "$(program basic)" work)" 'entry of work' 'software group: page-faults' 'switch records: cs'
	omits 'done'
}

@test "hardware: a loop's instructions and branches, without the probes'" {
	need_machine pmu
	assemble countdown
	perforate -q -e instructions,branches -r countdown -o out.json ./countdown
	# An interrupt can add an instruction or two on some CPUs.
	holds 'r("countdown").events | (.instructions.min | between(1000; 1004)) and (.branches.min | between(499; 503))'
}

@test "hardware: stubs and stops give the same instructions, in nested and recursive regions" {
	need_machine pmu
	assemble nested
	for engine in patch trap; do
		perforate -q --engine=$engine -e instructions,branches -r outer -r spin -r choose -r descend -o out.json ./nested
		holds 'r("outer").events | (.instructions.min | between(118; 124)) and (.branches.min | between(62; 68))'
	done
}

@test "hardware: top-down shares add up" {
	need_machine topdown
	perforate -q --topdown --passes -r one_step -o out.json "$(program workload)" 1 0 100000000
	holds 'r("one_step").topdown.shares | (add | between(0.9; 1.1)) and .retiring > 0.05'
}

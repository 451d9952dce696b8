#!/usr/bin/env bats
# Jump probes. The other files run them too; this one has what is special to them.
load helpers

@test "where the machine can run stubs, every site of a plain function gets a jump" {
	measure -r work "$(program basic)"
	counted work 3 60
	if machine_has stubs; then
		holds '.engine == "patch" and .trapping_sites == [] and .stub_cost > 0'
	else
		holds '.engine == "trap" and (.trapping_sites[0] | startswith("all: "))'
	fi
}

@test "calls do not stop the program, whether they return or jump away" {
	need_x86 stubs.c
	need_stubs
	measure -r empty -r jumps_to_empty "$(program stubs)" count-stops >stops
	counted empty 400000 0
	counted jumps_to_empty 200000 0
	[ "$(cat stops)" -lt 5000 ]
	holds '.trapping_sites == [] and (.regions[].unwound == 0)'
}

@test "repeated calls keep their histogram, threads and caller's self right" {
	need_stubs
	perforate -q -e page-faults,task-clock --per-thread --skip 7 -r one_step -o out.json "$(program workload)" 50000 0 0
	holds 'r("one_step") | .calls == 49993 and .threads[0].outermost == 49993 and ([.events[].histogram | map(.[1]) | add] | unique == [49993])'
	used_engine patch
	measure -r one_step -r all_steps "$(program workload)" 50000 0 20
	holds '(r("all_steps").events.time | .total - .self) == r("one_step").events.time.total'
}

@test "random code with a probe at every instruction computes the same, under signals, with both engines" {
	need_x86
	for seed in 1 2 3 4 5 6; do
		awk -v seed=$seed -f "$DATA/scramble.awk" >scramble.s
		compile scrambler scrambler.c scramble.s
		mapfile -t ranges < <(nm -n scrambler | awk -v step=$((1 + seed % 3)) '$3 ~ /^at[0-9]+$/ && n++ % step == 0 {
			if (last) print "--region=0x" last "-0x" $1; last = $1 }')
		[ "${#ranges[@]}" -gt 10 ]
		for run in patch:3000 trap:30; do
			echo "seed $seed, $run"
			measure --engine="${run%:*}" -r scramble "${ranges[@]}" ./scrambler "${run#*:}" >traced
			./scrambler "${run#*:}" >alone
			prints "$(head -n 1 alone)" head -n 1 traced
			holds ".regions[] | .calls == $(tail -n 1 traced) and .unwound == 0"
			used_engine "${run%:*}"
		done
	done
}

@test "a program that sets the gs base keeps it, and traps from then on" {
	need_x86 stubs.c
	need_stubs
	run -0 perforate -V -e page-faults -r work -o out.json "$(program stubs)" gs
	says 'the program uses the gs base itself'
	counted work 1000 1000
}

@test "a handler may skip a faulting instruction that a jump has replaced" {
	need_x86 stubs.c
	measure -r peek "$(program stubs)" skipping
	counted peek 100
	used_engine patch
}

@test "no jump covers a label that a computed goto leads to" {
	need_x86 stubs.c
	measure -r jumps_to_empty "$(program stubs)" computed-gotos
	counted jumps_to_empty 30
}

@test "a seccomp filter that kills is not provoked" {
	need_x86 stubs.c
	need_strict_seccomp
	measure -r work "$(program stubs)" strict
	counted work 1000
}

@test "crossings survive a SIGKILL" {
	need_x86 stubs.c
	need_stubs
	run -137 measure -r work "$(program stubs)" killed
	counted work 1000 1000
	used_engine patch
}

@test "a call that sleeps often has its switches and its time off the CPU" {
	need_x86 stubs.c
	need_stubs
	perforate -q -e @software -r nap -o out.json "$(program stubs)" naps
	holds 'r("nap") | .calls == 3 and .events["context-switches"].min >= 150 and .off_cpu > 0'
	used_engine patch
}

@test "an event that a stub cannot read makes every site trap, and the profile says so" {
	need_stubs
	need_machine debug-registers
	perforate -q -e mem:watched:w -r work -o out.json "$(program basic)"
	holds '.engine == "trap" and .trapping_sites == ["all: mem:watched:w can be read only at a stop"]'
}

@test "stubs keep time where perf_event_open is refused" {
	need_x86 stubs.c
	need_stubs
	run -0 "$(program forbid)" perf "$PERFORATE" -q -r empty -o out.json "$(program stubs)" count-stops
	[ "$output" -lt 5000 ]
	counted empty 400000
}

@test "with every function of libsqlite3 and libc probed, both engines see the same calls" {
	need sqlite3
	need_stubs
	query='create table t(a); insert into t values (1), (2), (3); select sum(a) from t;'
	for engine in trap patch; do
		perforate -q -e time --engine=$engine -r '*@libsqlite3.so' -r '*@libc.so' -o $engine.json sqlite3 :memory: "$query" >said
		[ "$(cat said)" = 6 ]
		used_engine $engine $engine.json
		jq -r '.regions[] | select(.name | startswith("sqlite3")) | "\(.name) \(.calls) \(.unwound)"' $engine.json >$engine.calls
	done
	diff trap.calls patch.calls
	grep -q '^sqlite3_step [1-9]' patch.calls
}

@test "a signal in a patch leaves no trap flag in the flags that the program saves" {
	need_x86
	need_stubs
	calls=$(measure -r read_flags "$(program saved_flags)")
	counted read_flags "$calls"
}

@test "faults are marked if a stub has taken one from the program, and only then" {
	need_x86 'the red zone'
	need_stubs
	compile page_edge page_edge.c
	regions=(-r "edge=$(address_of page_edge edge_start)-$(address_of page_edge edge_end)" -r go_deeper)
	ENGINE='trap' measure "${regions[@]}" ./page_edge fresh
	counted go_deeper 1 1
	measure "${regions[@]}" ./page_edge fresh
	holds 'faults("go_deeper").marks == ["approximate"]'
	measure "${regions[@]}" ./page_edge touched
	counted edge 1 2
	holds 'faults("go_deeper", "edge").marks == []'
}

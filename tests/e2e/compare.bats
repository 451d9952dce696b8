#!/usr/bin/env bats
# Repeats, comparisons and gates. Nothing here depends on how long something takes.
load helpers

# save FILE CALLS PAGES [OPTION...]
save() {
	need_counters
	perforate -q -e page-faults -r one_step -o "$1" "${@:4}" "$(program workload)" "$2" "$3" 0
}

# A profile whose region f took these times in its runs.
timed() {
	jq -n '{format: "perforate-profile", version: 1, regions: [{name: "f", status: "measured", calls: 1, outermost: 1,
		events: {time: {total: $ARGS.positional[0], runs: $ARGS.positional}}}]}' --jsonargs "$@"
}

row() {
	echo ".regions[0].rows[] | select(.event == \"$1\" and .basis == \"$2\")"
}

@test "-n repeats, after --warmup, each with --prepare and --input" {
	need_counters
	echo 4 >input
	# shellcheck disable=SC2016 # For the inner shell, whose runs make 1, 2, 3, ... calls.
	perforate -q -e page-faults -r one_step -n 3 --warmup 2 --prepare 'echo >>log' --input input -o out.json \
		sh -c 'read -r pages && exec "$0" "$(wc -l <log)" "$pages" 0' "$(program workload)"
	holds 'r("one_step") | .call_runs == [3, 4, 5] and .calls == 4'
	holds 'faults("one_step") | .runs == [12, 16, 20] and .total == 16'
}

@test "a failing run ends the repeats, and so does a failing --prepare" {
	# shellcheck disable=SC2016 # For the inner shell.
	run -3 perforate -n 5 -o out.json sh -c 'echo >>log; [ "$(wc -l <log)" -lt 3 ] || exit 3'
	[ "$(wc -l <log)" = 3 ]
	holds '.run_count == 2 and .exit_status == 3'
	run -125 perforate --prepare false "$(program basic)"
	says --prepare
	omits 'done'
}

@test "a terminal gets a progress bar with an estimate" {
	TERM=xterm script -qec "$PERFORATE -n 3 true" /dev/null | grep -E '\[#+\.+\] run 2 of 3, about [0-9]+ s left'
	run -0 perforate -n 3 true
	omits 'run 2 of 3'
}

@test "--cpu pins, and --no-aslr fixes the layout" {
	cpu=$(taskset -cp $$ | grep -oE '[0-9]+$')
	perforate -q --cpu "$cpu" grep Cpus_allowed_list /proc/self/status | grep -E "\s$cpu\$"
	setarch -R true || skip_for_machine 'address randomisation cannot be turned off'
	perforate -q -n 3 --no-aslr -r work "$(program processes)" address >addresses
	[ "$(uniq -c addresses | awk '{ print $1 }')" = 3 ]
}

@test "counts of work compare from one run a side, with calls and cost per call apart" {
	save old.json 10 100
	save new.json 20 75
	run -0 perforate compare old.json new.json -o out.json
	says 'face value'
	holds "$(row calls calls) | .change == 1 and .verdict == \"worse\""
	holds "$(row page-faults per-call) | .old == 100 and .new == 75 and .verdict == \"better\" and .face_value"
	holds "$(row page-faults total) | .change == 0.5"
	holds "$(row time total) | .verdict == \"inconclusive\" and .runs_needed >= 4"
	holds '.regions[0].rows[:3] | map(.basis) == ["calls", "total", "per-call"]'
}

@test "gates: relative, per call, for one region, and budgets" {
	save old.json 10 100
	save new.json 20 75
	run -1 perforate compare -q old.json new.json --fail-if 'page-faults>49%' --fail-if 'calls>100%'
	says "'page-faults>49%' failed for one_step" '+50.0%'
	omits 'calls>100%'
	perforate compare -q old.json new.json --fail-if 'page-faults>50%' --fail-if 'one_step:page-faults/call>0%' --fail-if 'one_*:faults > 1.5k'
	run -1 perforate report -q new.json --fail-if 'page-faults/call>74'
	run -1 save run.json 10 100 --fail-if 'page-faults>999'
	[ -s run.json ]
	save run.json 10 100 --fail-if 'page-faults>1000'
	run -9 perforate -r work --fail-if 'calls>1' "$(program basic)" 9
}

@test "what is missing or never called fails its gate" {
	save old.json 10 100
	save idle.json 0 100
	jq '.regions[0].name = "renamed"' old.json >renamed.json
	for case in 'idle:page-faults>2%:never called' 'renamed:page-faults>2%:vanished'; do
		limit=${case#*:}
		run -1 perforate compare -q old.json "${case%%:*}.json" --fail-if "${limit%:*}"
		says "${case##*:}"
	done
	run -0 perforate compare old.json renamed.json
	says 'New: renamed' 'Vanished: one_step'
	run -0 perforate -r '*d*e*@basic' --fail-if 'calls>100' "$(program basic)"
	says 'skipped'
}

@test "a noisy gate fails only when the whole interval is past the limit" {
	timed 100 101 102 103 104 105 >old.json
	timed 109 110 111 112 113 114 >worse.json
	timed 101 103 108 110 113 120 >unclear.json
	timed 100.1 101.1 102.1 103.1 104.1 105.1 >same.json
	run -1 perforate compare old.json worse.json --fail-if 'time>2%' -o out.json
	# All 36 pairs are in order, which 2 of the 924 ways to deal 12 ranks are.
	holds "$(row time total) | .verdict == \"worse\" and (.p * 924 | between(1.999; 2.001)) and .low > 0.02"
	perforate compare old.json unclear.json --fail-if 'time>2%' -o out.json
	holds "$(row time total) | .change > 0.02 and (.low | below(0.02))"
	perforate compare worse.json old.json --fail-if 'time>2%' -o out.json
	holds "$(row time total) | .verdict == \"better\""
	timed 1000 1001 1002 1003 1004 1005 >steady.json
	perforate compare steady.json steady.json -o out.json
	holds "$(row time total) | .verdict == \"same\""
	run -1 perforate report steady.json --fail-if 'time>999ns'
	perforate report steady.json --fail-if 'time>1001ns'
}

@test "a gate with too few runs ever to fail says how many it needs, before anything runs" {
	timed 100 101 102 >three.json
	run -125 perforate compare three.json three.json --fail-if 'time>2%'
	says 'at least 4 runs'
	run -125 perforate compare -r work -n 3 --fail-if 'time>2%' -- "$(program basic)" ::: "$(program basic)"
	says 'at least 4 runs'
	omits 'done'
	run -125 perforate -r work --fail-if 'time>1s' "$(program basic)"
	says 'at least 6 runs'
	run -125 perforate -r work --fail-if 'calls>2%' "$(program basic)"
	says 'nothing to compare with'
	run -125 perforate compare three.json three.json --fail-if time
	says 'quotes'
}

@test "two builds run in turn, and a label pairs a range that moved" {
	need_counters
	run -1 perforate compare -e page-faults -r one_step -n 2 --fail-if 'page-faults>2%' -o out.json -- \
		sh -c "echo old >>log; $(program workload) 1 100 0" ::: sh -c "echo new >>log; $(program workload) 1 103 0"
	[ "$(xargs <log)" = 'old new new old' ]
	holds "$(row page-faults total) | .old == 100 and .new == 103"
	first=$(line_of inlined.c FIRST) last=$(line_of inlined.c LAST)
	measure -r "body=inlined.c:$first-$last" "$(program inlined)"
	{ echo && cat "$DATA/inlined.c"; } >moved.c
	gcc -O1 -g -I"$DATA" -o moved moved.c
	perforate -q -e page-faults -r "body=moved.c:$((first + 1))-$((last + 1))" -o moved.json ./moved
	perforate compare -q out.json moved.json --fail-if 'body:page-faults>0%'
}

@test "a function that only one build has is new, and no error" {
	run -0 perforate compare -r main -r one_step -- "$(program basic)" ::: "$(program workload)" 1 1 1
	says 'New: one_step'
}

@test "different conditions get a warning, or a refusal" {
	save old.json 1 1
	jq '.machine.cpu = "Other" | .engine = "other" | .events[1].method = "guess"' old.json >other.json
	run -0 perforate compare old.json other.json
	says 'the CPUs differ' 'the engines differ' 'counted in different ways'
	save process.json 1 1 --scope=process
	run -125 perforate compare old.json process.json
	says --scope
}

@test "ranks of an MPI job are saved apart, and merged" {
	need mpiexec.mpich
	need_counters
	# shellcheck disable=SC2016 # For the inner shell.
	mpiexec.mpich -launcher fork -hosts 127.0.0.1 -iface lo -n 2 "$PERFORATE" -q -e page-faults -r one_step -o '%h-%r-%p.json' \
		sh -c 'exec "$0" $((10 + 20 * PMI_RANK)) $((2 + PMI_RANK)) 0 $((PMI_RANK * 10000))' "$(program workload)"
	run -0 perforate report "$(hostname)"-0-*.json "$(hostname)"-1-*.json -o out.json
	says 'imbalance over 2 ranks' '(rank 1)'
	counted one_step 40 110
	holds 'faults("one_step") | .histogram == [[2, 10], [3, 30]] and .p50 == 3 and .rank_min == 20 and .rank_max == 90'
}

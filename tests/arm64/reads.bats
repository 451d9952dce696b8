#!/usr/bin/env bats
# How threads come by the counters on the kernel's driver: without user access, while groups take turns, and where the
# program may not open events itself. count_down(N) runs 2 * N + 2 instructions, and outer 120.
load guest

# Runs `counted mixed CALLS` into out.json, and sets what it printed.
run_mixed() {
	perforate -q -o out.json "${@:2}" counted mixed "$1" >said
	read -r instructions stops <<<"$(<said)"
}

# The calls that are read are few and random, so an estimate can be a fifth off. One made from the first half of the calls
# would be 0.55 of the truth, and one from the second half 1.45.
ESTIMATED='between(0.7; 1.3)'

@test "without user access, the default events are exact while reading them is cheap" {
	user_access 0
	run -0 perforate -r outer -r descend -o out.json nested
	omits scaled 'us a call'
	holds '.engine == "patch" and .trapping_sites == [] and .counter_reads == "stop"'
	holds '[r("outer", "descend").events.instructions | .total, .min, .max, .marks] == [1200, 120, 120, [], 200, 20, 20, []]'
	holds '[r("outer", "descend").events.instructions.self] == [1000, 200]'
}

@test "without user access, a share of many calls is read, and the rare ones all are" {
	user_access 0
	run_mixed 300000 -r count_down -r rare
	[ "$stops" -lt 3000 ]
	holds 'r("count_down") | .calls == 300000 and (.events.instructions | .marks == ["scaled"] and .sampled < 0.01)'
	holds "r(\"count_down\").events.instructions | (.total / $instructions | $ESTIMATED) and .self == .total"
	holds 'r("count_down").events.instructions | .min == 202 and .max == 682'
	holds 'r("rare") | .calls == 3 and (.events.instructions | .marks == [] and .min == .max and (.min | between(120000; 130000)))'
	holds '.read_cost > 0 and any(.notes[]; test("read for only some calls.*perf_user_access=1"))'
	# An instruction takes 2 ns.
	holds "r(\"count_down\").events.time.total / 2 / $instructions | between(0.9; 1.15)"
	run -0 "$PERFORATE" report out.json
	says 'scaled, as they were read for 0.' '% of the calls: cycles, instructions'
}

@test "a region around calls that were not read has their probes' share taken out" {
	user_access 0
	run_mixed 100000 -r mixed
	alone=$(jq '.regions[0].events.instructions.total' out.json)
	run_mixed 100000 -r mixed -r count_down
	holds "r(\"mixed\").events.instructions | (.total / $alone | between(0.95; 1.05)) and (.marks | index(\"scaled\"))"
	holds ".tree | length == 2 and (.[0].events.instructions.total / $instructions | between(0.85; 1.15))"
	holds ".tree[1].events.instructions.total / $instructions | $ESTIMATED"
}

@test "a call that is open at the exit, and --each, have what was read and no more" {
	user_access 0
	perforate -q -r exit -r count_down -o out.json counted 1000 2
	holds 'r("exit") | .unfinished == 1 and (.events.instructions.total | between(100; 20000))'
	guest_shell 'perforate -q --each --format csv -o rows.csv -r count_down counted 10 5000; cat rows.csv' >rows.csv
	column=$(head -n 1 rows.csv | tr , '\n' | grep -nx instructions | cut -d: -f1)
	[ "$(tail -n +2 rows.csv | cut -d, -f"$column" | sort -u | xargs -d '\n' printf '[%s]')" = '[][22]' ]
}

@test "without user access, named events are read for every call, and a line says what that costs" {
	user_access 0
	run -0 perforate -e instructions -r outer -r spin -o out.json nested
	says 'us a call here' 'sudo sysctl kernel.perf_user_access=1'
	holds '[.regions[].events.instructions | .total, .self] == [1200, 360, 840, 840]'
	holds '.engine == "trap" and (.trapping_sites[0] | startswith("all: ") and contains("perf_user_access"))'
}

@test "groups that take turns cause no stop, and come within 3% on short calls and long" {
	twelve=$(printf 'armv8_pmuv3/event=0x8,config2=%d/,' {1..12})
	user_access 1
	run_mixed 30000 -r count_down -e "${twelve%,}"
	[ "$stops" -lt 20 ]
	scaled='[r("count_down").events | del(.time)[]] | length == 12 and all(.marks | index("scaled"))'
	holds ".counter_reads == \"direct\" and ($scaled)"
	holds "[r(\"count_down\").events | del(.time)[].total / $instructions] | all(between(0.97; 1.03))"
	perforate -q -e "${twelve%,}" -r count_down -o out.json counted 1500000 20
	holds "$scaled and all(.total / 60000040 | between(0.97; 1.03))"
}

@test "default cycles and instructions stay exact while other events take turns" {
	eight=$(printf 'armv8_pmuv3/event=0x8,config2=%d/,' {1..8})
	user_access 1
	run_mixed 30000 -r count_down -e "+${eight%,}"
	holds "r(\"count_down\").events.instructions | .total == $instructions and .marks == []"
	holds '[r("count_down").events | to_entries[] | select(.key | startswith("armv8")) | .value.marks[0]] == [range(8) | "scaled"]'
}

@test "root attaches to a user's process at paranoid level 3, and it does not stop" {
	user_access 1
	guest_shell 'echo 3 >/proc/sys/kernel/perf_event_paranoid; rm -f go out.json; mkfifo go'
	# shellcheck disable=SC2016 # The guest's shell expands it.
	guest_shell 'su nobody -c "exec counted waiting" <go >said & exec 8>go; pid=$!; sleep 1; '\
'perforate -q -r count_down -p $pid -o out.json 8>&- & sleep 2; echo >&8; wait' >/dev/null
	read -r instructions stops <<<"$(guest cat said)"
	fetch_profile
	[ "$stops" -lt 100 ] # Of 3,000 calls. Its counters take some to set up.
	holds '.engine == "patch" and .trapping_sites == [] and .counter_reads == "direct"'
	holds "r(\"count_down\").events | .instructions.total == $instructions and .[\"page-faults\"].total == 0"
}

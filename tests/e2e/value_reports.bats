#!/usr/bin/env bats
# The values of a running program in repeated runs, passes, comparisons and streams.
load helpers

# In `groups`, work has 400 calls of 0 pages, 4 of 1 and 40 of 4.
@test "after --repeat the groups add up to the region, and the slowest calls are those of all runs" {
	for runs in 2 3; do
		measure -n $runs -r work --by arg0 --per arg0 --slowest 1000 "$(program slow_calls)" groups
		holds '.regions[0] | (.groups | map([.key, .calls, .units]) | sort) == [["0", 400, 0], ["1", 4, 4], ["4", 40, 160]] and
			([.groups[].events.time.total] | add) == .events.time.total and
			([.groups[].events.time.runs] | transpose | map(add)) == .events.time.runs and
			.slowest[0].events.time == (.events.time.max_runs | max) and .unit_runs == [range('$runs') | 164] and
			(.slowest | length) == ([444 * '$runs', 1000] | min) and ([.slowest[].origin] | unique | length) == '$runs
	done
}

@test "keys that only some runs have still add up" {
	# The runs have 3, 1 and 2 keys, and each key has 4 calls.
	printf '%s\n' 3 1 2 >counts
	# shellcheck disable=SC2016 # They are for the inner shell.
	perforate -q -n 3 -r echo@slow_calls --by arg0 -o out.json \
		sh -c 'read -r count <counts; sed -i 1d counts; KEYS=$count exec "$0" keys' "$(program slow_calls)"
	holds '.regions[0] | .calls == 8 and (.groups | map([.key, .calls, .call_runs]) | sort) ==
		[["0", 4, [4, 4, 4]], ["1", 4, [4, 0, 4]], ["2", 0, [4, 0, 0]]]'
}

@test "each pass fills in its events for every group" {
	need_counters
	# The simulated counters count 1,200 cycles and 600 branches for each page fault.
	SIMULATED_PMU=counters=2 "$BUILD/perforate-simulated" -q -e cycles,instructions,branches,branch-misses --passes \
		-r descend --by arg0 --slowest 6 -o out.json "$(program slow_calls)" recursion
	# A call of depth 2 has 3 levels, one of depth 4 has 5, and each level has 3 faults.
	holds '.regions[0] | (.groups | map([.key, (.events.cycles.total / 1200, .events.branches.total / 600 | round)]) | sort) ==
		[["2", 9, 9], ["4", 30, 30]] and ([.slowest[].origin] | unique) == ["pass 1", "pass 2"]'
}

@test "a gate holds a group of a live run to its budget" {
	run -0 measure -r work --by arg0 --per arg0 --fail-if 'work[1]:calls>4' --fail-if 'work[4]:page-faults/p50>4' \
		"$(program slow_calls)" groups
	run -1 measure -r work --by arg0 --per arg0 --fail-if 'work[4]:page-faults/unit>0.9' "$(program slow_calls)" groups
	says 'failed for work[4]: page-faults/unit is 1.0'
}

@test "--each and the timeline have the values, as text" {
	need python3
	gcc -O2 -g -o greet -x c - <<<'__attribute__((noipa)) int greet(const char *name, int depth) { return *name + depth; }
		int main(int argc, char **argv) { return !greet(argv[1], -argc); }'
	name=$'=a,"\033[2J\n\xff'
	run -0 perforate -r greet --each --show 'str(name)' --show greet:depth --timeline timeline.json ./greet "$name"
	says 'greet: str(name) = =a,"\x1b[2J\x0a\xff, depth = -2'
	holds '.traceEvents[0].args | .["str(name)"] == "=a,\"\u001b[2J\n\\xff" and .["value:depth"] == "-2"' timeline.json
	perforate -q -r greet --each --show 'str(name)' --by greet:depth -o each.csv ./greet "$name"
	python3 - <<-'END'
		import csv
		[row] = csv.DictReader(open("each.csv", newline=""))
		assert (row["str(name)"], row["value:depth"], row["depth"]) == ("'=a,\"\\x1b[2J\\x0a\\xff", "-2", "0"), row
	END
}

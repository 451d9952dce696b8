#!/usr/bin/env bats
# Groups, units and slow calls in reports, merges, comparisons and gates, from profiles that are written here.
# shellcheck disable=SC2016 # The variables are jq's.
load helpers

# grouped GROUPS [FILTER]: prints a profile whose region `f` is the sum of its groups. g(KEY; CALLS; NS) makes one, each
# of whose calls takes NS and has 2 page faults and 1,000 units. slow(NS) makes a slow call.
grouped() {
	jq -n 'def figure($calls; $each): {total: ($calls * $each), self: ($calls * $each), min: $each, p50: $each,
			p99: $each, max: $each, histogram: [[$each, $calls]]};
		def g($key; $calls; $ns): {key: $key, calls: $calls, units: (1000 * $calls), calls_without_units: 0,
			events: {time: figure($calls; $ns), "page-faults": figure($calls; 2)}};
		def sum(e): map(.events[e]) | {total: (map(.total) | add), self: (map(.self) | add), max: (map(.max) | max)};
		def slow($ns): {call: 7, tid: 12, start: 81920, events: {time: $ns, "page-faults": 2}};
		['"$1"'] | {format: "perforate-profile", version: 1, scope: "thread", regions: [{name: "f", status: "measured",
			calls: (map(.calls) | add), outermost: (map(.calls) | add), by: "kind", per: "size", groups: .,
			units: (map(.units) | add), events: {time: sum("time"), "page-faults": sum("page-faults")}}]} |
		.regions[0] |= ('"${2:-.}"')'
}

# After `run`: the first words of the rows of the table of groups.
keys_shown() {
	awk '/^  by kind/ { on = 1; next } on && /%/ { print $1 }' <<<"$output" | xargs
}

adds_up() {
	holds '.regions[0] | ([.groups[].calls] | add) == .outermost and ([.groups[].units] | add) == .units and
		([.groups[].events.time.total] | add) == .events.time.total'
}

@test "groups are rows, the costliest first or in numeric order, and a long list is cut" {
	grouped 'g("get"; 90; 100), g("(others)"; 1; 21000), g("keys"; 2; 5000)' >in.json
	run -0 perforate report in.json
	[ "$(keys_shown)" = 'keys get (others)' ]
	# 10 us of 40, and 10,000 ns for 2,000 units.
	grep -E 'keys +2 +10.0 us +25.0% +5.00 us +5.00 us +5.00 us +5.00 us +5.00 ns +4$' <<<"$output"
	says 'per unit of size (93,000 in all): time 0.430 ns, page-faults 0.00200'
	run -0 perforate report in.json --sort-key calls
	[ "$(keys_shown)" = 'get keys (others)' ]

	grouped 'g("128"; 1; 1), g("(unreadable)"; 1; 9), g("-1"; 1; 2), g("16"; 1; 3)' '.calls_without_units = 1' >in.json
	run -0 perforate report in.json
	[ "$(keys_shown)" = '-1 16 128 (unreadable)' ]
	says 'time ~0.00375 ns' '1 call had no units'

	grouped '(range(1; 51) | g("k\(.)"; 1000; .)), g("rare"; 1; 99)' >in.json
	COLUMNS=80 run -0 perforate report in.json
	[ "$(keys_shown)" = "$(seq -f k%g 50 -1 31 | xargs) rare (30" ]
	grep -E '\(30 more\) +30,000 +465 us' <<<"$output"
	says '-V lists all 51 groups'
	[ "$(wc -L <<<"$output")" -le 80 ]
	run -0 perforate report in.json -V
	[ "$(keys_shown | wc -w)" = 51 ]
}

@test "the time that groups were blocked has columns, or lines where those do not fit" {
	grouped 'g("get"; 1000; 100) + {blocked: 0, preempted: 0}, g("a-key-that-is-long"; 2; 5000000) + {blocked: 9000000, preempted: 1000}' >in.json
	run -0 perforate report in.json
	grep -E 'max +per unit +blocked +preempted' <<<"$output"
	grep -E 'a-key-that-is-long .* 9.00 ms +1.00 us' <<<"$output"
	COLUMNS=80 run -0 perforate report in.json
	says '[a-key-that-is-long] was off CPU 9.00 ms (90%): 9.00 ms blocked' ' max  per unit'
	omits '[get] was'
	[ "$(wc -L <<<"$output")" -le 80 ]
}

@test "a slow call tells its story in each format, and the profile follows the schema" {
	grouped 'g("a"; 1; 5000000)' '. + {blocked: 3000000, preempted: 1000000, off_cpu_division_estimated: true, slowest: [slow(5000000) +
		{blocked: 4000000, preempted: 500, values: {size: "4096", retval: "-1"}, stack: ["serve", "main"],
		stack_lines: ["a.c:12", null], inside: [{name: "parse", calls: 2, time: 90}]}]}' >in.json
	story=('5.00 ms, call 7 on thread 12, 81.9 us into the run' 'size = 4096, retval = -1' 'page-faults 2'
		'off CPU 4.00 ms (80%): 4.00 ms blocked, 500 ns preempted' 'parse 90 ns in 2 calls' 'serve (a.c:12) ')
	for format in table markdown html; do
		run -0 perforate report in.json --format $format
		says "${story[@]}" '3.00 ms blocked'
	done
	run -0 perforate report in.json
	says '(80%): ~3.00 ms blocked, ~1.00 ms preempted'
	run -0 perforate report in.json --csv
	says 'f,group,,1,1,,,,time,ns,5000000,5000000,5000000,5000000,5000000,5000000,5000000,,a,1000,5000,' \
		'f,slow-call,12,1,1,,,,time,ns,5000000,,,,,,,,,,,4000000,500,7,81920,"size = 4096, retval = -1",serve (a.c:12) <- main,'
	perforate report in.json -q -o out.json
	holds '.regions[0] | .off_cpu == 4000000 and .events.time.per_unit == 5000 and
		(.slowest[0] | .off_cpu == 4000500 and .stack == ["serve", "main"] and .stack_lines == ["a.c:12", null])'
	need_jsonschema
	perforate report "$ROOT/tests/fuzz/seeds/profile.json" -q -o all.json
	jq 'walk(if type == "object" and has("properties") then .additionalProperties = false else . end)' \
		"$ROOT/docs/profile.schema.json" >strict.json
	/usr/bin/python3 -W ignore -m jsonschema -i all.json strict.json
}

@test "the program's strings stay text, and distinct" {
	need python3
	keys='"\\xff", "\\x5cxff", "\u001b[2J", "\\x5cx1b[2J", "a\nb", "a|b", "<script>", "=1+1", "\u0027=1+1", "", " ", "\"\"", "a\\b"'
	grouped "($keys) | g(.; 1; 100)" '.slowest = [slow(100) + {values: {s: "\u001b]0;\\xfe\n<b>"}}]' >in.json
	perforate report in.json in.json -q -o out.json
	holds ".regions[0] | (.groups | map(.key) | sort) == ([$keys] | sort) and all(.groups[]; .calls == 2)"
	holds '.regions[0].slowest[0].values.s == "\u001b]0;\\xfe\n<b>"'
	for format in table markdown csv; do
		perforate report in.json --format $format >"out.$format"
		perforate compare in.json in.json --format $format >"compared.$format"
		iconv -f UTF-8 -t UTF-8 "out.$format" "compared.$format" >both
		run -1 grep $'\033' both
	done
	[ "$(grep -E '% ' out.table | sort -u | wc -l)" = 13 ]
	run -1 grep -E '<script|<b>|a\|b' out.markdown compared.markdown
	python3 - <<-'END'
		import csv
		for name in "out.csv", "compared.csv":
		    rows = list(csv.DictReader(open(name, newline="")))
		    assert all(None not in row and None not in row.values() for row in rows)
		    keys = {row["key"] for row in rows if "group" in row["status"]}
		    assert len(keys) == 13 and not any(key.startswith("=") for key in keys), keys
	END
	run -1 perforate report in.json -q --fail-if 'f[a\x0ab]:calls>0' --fail-if 'f[\xff]:calls>0' --fail-if 'f[" "]:calls>0'
	says 'for f[a\x0ab]: calls is 1' 'for f[\xff]: calls is 1' 'for f[" "]: calls is 1'
}

@test "a sum of profiles pairs groups by key, adds units, and keeps the slowest of all" {
	grouped 'g("a"; 3; 10), g("b"; 1; 50)' '. + {blocked: 5, preempted: 1, slowest_wanted: 2, slowest: [slow(50), slow(10)]}' >one.json
	grouped 'g("c"; 1; 70), g("a"; 1; 20)' '. + {blocked: 2, preempted: 2, slowest_wanted: 3, slowest: [slow(70), slow(20)]}' >two.json
	jq '.regions = [{name: "f", status: "never-called", calls: 0, events: {time: {total: 0}}}]' one.json >idle.json
	perforate report idle.json one.json idle.json two.json -q -o out.json
	adds_up
	holds '.regions[0] | .units == 6000 and .blocked == 7 and .preempted == 3 and .by == "kind" and .notes == [] and
		(.groups | map([.key, .calls, .events.time.total, .events.time.p50, .events.time.max]) | sort) ==
			[["a", 4, 50, 10, 20], ["b", 1, 50, 50, 50], ["c", 1, 70, 70, 70]] and
		(.slowest | map([.events.time, .origin])) == [[70, "two.json"], [50, "one.json"]]'

	jq '.regions[0].by = "size" | del(.regions[0] | .per, .units, .blocked)' two.json >other.json
	run -0 perforate report one.json other.json one.json -o out.json
	says 'the same --by' 'the same --per'
	holds '.regions[0] | .calls == 10 and .groups == null and .units == null and .blocked == null'
}

@test "past 1,000 keys a sum has (others), and marks the groups that may be short" {
	grouped 'range(1; 601) | g("a\(.)"; 1; .)' >one.json
	grouped 'range(1; 601) | g("b\(.)"; 1; .)' >two.json
	grouped 'g("a1"; 1; 5000), g("a600"; 1; 1)' >three.json
	perforate report one.json two.json three.json -q -o out.json
	adds_up
	holds '.regions[0].groups | length == 1001 and (.[-1] | .key == "(others)" and .calls == 201) and
		map(select(.events.time.marks == ["partial"]).key) == ["a1"]'
}

@test "a comparison pairs groups by key, and has costs per unit" {
	grouped 'g("same"; 5; 10), g("more"; 5; 10), g("gone"; 1; 10)' >old.json
	grouped 'g("same"; 5; 10), g("more"; 10; 10), g("added"; 1; 10)' '.units = 8000' >new.json
	run -0 perforate compare old.json new.json -o out.json -o out.md
	says 'new groups: added' 'vanished groups: gone'
	grep -E '\[more\] calls +5 +10 +\+100.0% +worse' <<<"$output"
	grep -E 'page-faults/unit +0.00200 +0.00400 +\+100.0% +worse' <<<"$output"
	grep -F '| f[more] | calls | 5 | 10 |' out.md
	holds '.regions[0].groups | map([.key, .status]) == [["more", "paired"], ["same", "paired"], ["added", "new"], ["gone", "vanished"]]'
	jq '.regions[0] += {by: "size", per: "count"}' new.json >other.json
	run -1 perforate compare old.json other.json --fail-if 'f[same]:calls>1%' --fail-if 'page-faults/unit>1000%'
	says 'groups are not compared' 'costs per unit are not compared' 'Gates: 0 passed, 2 failed'
	omits '[more]'
}

@test "limits take /unit, /p50, /p99, /max and a group" {
	grouped 'g("get"; 90; 100), g("a:b]>c"; 2; 5000)' '.events.time += {p50: 100, p99: 4000}' >in.json
	for limit in 'time/p50>100' 'time/p99>4us' 'f:time/MAX>5us' 'f[get]:time/max>100' '[*]:time/p99>5us' 'page-faults/unit>0.002'; do
		run -0 perforate report in.json --fail-if "$limit"
	done
	for limit in 'time/p50>99' 'time/p99>3.9us' 'f:time/max>4us' 'f[a:b]>c]:calls>1' '*[g*]:time/p50>99' 'f[get]:page-faults/unit>0.0019'; do
		run -1 perforate report in.json -q --fail-if "$limit"
		says 'at face value'
	done
	run -1 perforate report in.json -q --fail-if 'f[*]:time/p99>1us' --fail-if 'f[put]:calls>9'
	says 'for f[a:b]>c]: time/p99 is 5.00 us' 'no group has that key'
	omits 'f[get]'
	run -125 perforate report in.json --fail-if 'calls/p99>1'
	says 'calls have no /p99'

	# Brackets that match a region keep their meaning.
	jq '.regions += [.regions[0] | {name: "fg", status, calls: 1, events}]' in.json >two.json
	run -0 perforate report two.json --fail-if 'f[get]:calls>1' --fail-if 'page-faults/unit>1'
	run -125 perforate report two.json -q --fail-if 'fg[x]:calls>1'
	says 'measure it with --by'
	run -1 perforate report two.json -q --fail-if 'fg:page-faults/unit>1'
	says 'measure it with --per'
}

@test "a limit in % on a percentile uses each run's" {
	runs='.groups[] |= (.call_runs = [range(6) | 1] | .events.time |= (.runs = [range(6) | 100] | .p99_runs = [.p99 + range(6)]))'
	grouped 'g("get"; 1; 100), g("gone"; 1; 100)' "$runs" >old.json
	grouped 'g("get"; 1; 200), g("added"; 1; 100)' "$runs" >new.json
	run -0 perforate compare old.json new.json --fail-if 'f[get]:time>5%' --fail-if 'f[*]:time/p99>110%'
	says '2 passed, 0 failed, 2 skipped'
	run -1 perforate compare old.json new.json -q --fail-if 'f[get]:time/p99>80%' --fail-if 'f[gone]:calls>1%' -o out.json
	says 'the group has vanished'
	holds '.gates[0] | .key == "get" and .outcome == "exceeded" and .old == 102.5 and .new == 202.5'
}

@test "damaged groups and slow calls are named" {
	for damage in '.groups = 3:"groups" is not a list' '.groups[0].key = 1:group 1: "key"' '.units = -1:"units"' \
		'.slowest = [slow(-1)]:slow call 1: "time"' '.slowest = [slow(1) | .stack = [1]]:"stack"' \
		'.slowest = [slow(1) | .values.a = 1]:"values"'; do
		grouped 'g("a"; 1; 1)' "${damage%%:*}" >in.json
		run -125 perforate report in.json
		says 'in.json is damaged' "${damage#*:}"
	done
}

@test "options for values that cannot apply are refused before the run" {
	for option in --by=arg0 --per=arg0 --show=arg0 --slowest=3; do
		run -125 perforate "$option" touch ran
		says "${option%=*} is about the calls of a region" -r
		run -125 perforate hot -r main "$option" touch ran
		says "${option%=*} does not apply"
	done
	run -125 perforate -r main --show arg0 touch ran
	says '--slowest N, --each or --timeline'
	run -125 perforate compare -r main --fail-if 'page-faults/unit>1%' -- touch ran ::: touch ran
	says 'add --per'
	[ ! -e ran ]
}

#!/usr/bin/env bats
# Comparisons in which probes trapped on one side only.
load helpers

# written SCALE CROSSINGS [FILTER]: a million calls of f, and of g, which never trapped. Every figure is times SCALE.
written() {
	jq -n --argjson scale "$1" --argjson crossings "$2" '
		def figure: {total: (1000 * $scale), runs: [range(6) | (1000 + .) * $scale]};
		def region(name; crossings): {name: name, status: "measured", calls: 1e6, outermost: 1e6, trapped_crossings: crossings,
			events: {time: figure, "task-clock": figure, cycles: figure, "page-faults": figure, instructions: figure}};
		{format: "perforate-profile", version: 1, engine: "patch", trapping_sites: [],
			regions: [region("f"; $crossings), region("g"; 0)]} | '"${3:-.}"
}

# verdicts REGION VERDICT: that of the clocks and cycles. The counts of work are worse in any case.
verdicts() {
	perforate compare -q old.json new.json -o out.json
	holds "r(\"$1\").rows | map(select(.basis == \"total\") | {(.event): .verdict}) | add ==
		{time: \"$2\", \"task-clock\": \"$2\", cycles: \"$2\", \"page-faults\": \"worse\", instructions: \"worse\"}"
}

@test "a region that trapped on one side has a verdict only on counts of work" {
	written 1 0 >old.json
	written 9 1e6 >new.json
	verdicts f none
	verdicts g worse
	holds 'r("f").rows[] | select(.event == "time") | .marks == ["distorted"] and .change == null'
	run -0 perforate compare old.json new.json
	output=$(tr -s '\n ' ' ' <<<"$output")
	says 'no verdict on time for f: probes trapped on the new side'
	perforate compare -q new.json old.json -o out.json
	holds '.warnings | length == 1 and (.[0] | contains("for f: probes trapped on the old side"))'
}

@test "stops count by their share of the calls, and against the other side's" {
	for case in 0:1:worse 0:999:worse 0:1000:none 2e6:2e6:worse 1e6:2e6:worse 5e3:1e6:none 1e6:0:none; do
		IFS=: read -r old new verdict <<<"$case"
		written 1 "$old" >old.json
		written 9 "$new" >new.json
		verdicts f "$verdict"
	done
	written 1 2e6 '.engine = "trap"' >old.json
	written 9 9e7 '.engine = "trap"' >new.json
	verdicts f worse
	written 1 0 '.engine = "count"' >old.json
	written 9 1e6 '.engine = "count"' >new.json
	perforate compare -q old.json new.json -o out.json
	holds '.warnings == []'
}

@test "without the count, the engine and the trapping sites decide" {
	without='del(.regions[].trapped_crossings)'
	written 1 0 "$without" >old.json
	written 9 0 "$without" >new.json
	verdicts f worse
	written 9 0 "$without | .engine = \"trap\"" >new.json
	verdicts f none
	written 9 0 "$without | .trapping_sites = [\"0x10@prog: no room\"]" >new.json
	verdicts f none
	written 1 0 >old.json
	verdicts f none
	written 1 0 "$without | .engine = \"trap\"" >old.json
	verdicts f worse
}

@test "a gate on such a row is not judged, and says why in every format" {
	written 1 0 >old.json
	written 9 1e6 >new.json
	run -0 perforate compare -q old.json new.json --fail-if 'f:time>50%' -o out.json -o out.xml -o out.md -o out.html
	says "'f:time>50%' was not judged for f" 'trapped on the new side' --engine=trap
	holds '.gates | length == 1 and (.[0] | .outcome == "unjudged" and .failed == false and .change == null)'
	grep -q '<skipped message=.*was not judged' out.xml
	grep -q 'was not judged' out.md
	grep -q 'was not judged' out.html
	run -0 perforate compare old.json new.json --fail-if 'f:cycles/call>50%'
	says '0 passed, 0 failed, 1 unjudged'
}

@test "the other regions, counts of work and budgets are still gated" {
	written 1 0 >old.json
	written 9 1e6 >new.json
	run -1 perforate compare -q old.json new.json --fail-if 'time>50%'
	says 'was not judged for f' 'failed for g'
	run -1 perforate compare -q old.json new.json --fail-if 'f:page-faults>50%'
	run -1 perforate compare -q old.json new.json --fail-if 'f:time>2000'
}

@test "trapped crossings add up in a merge, and stay null where they are not known" {
	written 1 5 >a.json
	written 1 7 >b.json
	written 1 0 'del(.regions[].trapped_crossings)' >unknown.json
	perforate report a.json b.json -o - >out.json
	holds '[.regions[].trapped_crossings] == [12, 0]'
	perforate report unknown.json -o - >out.json
	holds '.regions[] | has("trapped_crossings") and .trapped_crossings == null'
}

@test "one program under --engine=trap and under jumps has no verdict on time" {
	need_stubs
	for engine in trap auto; do
		perforate -q -n 4 --engine=$engine -e page-faults -r one_step -o $engine.json "$(program workload)" 500 1 0
	done
	run -0 perforate compare -q auto.json trap.json --fail-if 'time>1%' --fail-if 'page-faults>0%' -o out.json
	says 'was not judged for one_step' 'trapped on the new side'
	holds '[.gates[].outcome] == ["unjudged", "passed"]'
	holds 'r("one_step").rows | map(select(.basis == "total") | {(.event): .verdict}) | add == {time: "none", "page-faults": "same"}'
}

@test "a long function keeps its verdict though each call has a stop" {
	written 1e10 0 >old.json
	written 9e10 1e6 >new.json
	verdicts f worse
}

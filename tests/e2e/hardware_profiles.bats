#!/usr/bin/env bats
# What reports and comparisons make of saved hardware counts, which are made up here.
load helpers

# counted INSTRUCTIONS [FAULTS [METHOD]]: one run of 10 calls, in which branches took turns.
counted() {
	jq -n --argjson count "$1" --argjson faults "${2:-0}" --arg method "${3:-hardware-counter}" '
		{format: "perforate-profile", version: 1, events: [{name: "time"}, {name: "instructions", method: $method}],
		regions: [{name: "f", status: "measured", calls: 10, outermost: 10,
		events: {time: {total: 1000000}, instructions: {total: $count},
			branches: {total: 5000, marks: ["scaled"]}, "page-faults": {total: $faults}}}]}'
}

# with_total EVENT TOTAL: the sample profile, which has a breakdown for Skylake.
with_total() {
	jq --arg event "$1" --argjson total "$2" \
		'.regions |= .[:1] | .regions[0].events[$event] |= (.total = $total | del(.runs)) | del(.tree)' "$DATA/profile-v1.json"
}

@test "a CPU's count of work is gated from one run a side, to within its tolerance" {
	counted 1000000 >old.json
	counted 1002003 >equal.json
	counted 1002004 >beyond.json
	counted 1020000 >more.json
	run -0 perforate compare old.json equal.json --fail-if 'instructions>0%' --fail-if 'instructions/call>0%' -o out.json
	says 'tolerance: 0.2%, plus 3'
	holds '[.regions[0].rows[] | select(.event == "instructions")] | length == 2 and
		all(.verdict == "same" and .face_value and (.tolerance | between(0.002002; 0.002004)))'
	run -1 perforate compare -q old.json beyond.json --fail-if 'instructions>0%'
	run -1 perforate compare -q old.json more.json --fail-if 'instructions>1%'
	says '+2.0%' tolerance
	perforate report -q equal.json --fail-if 'instructions>1000000'
	run -1 perforate report -q more.json --fail-if 'instructions>1000000'
	run -125 perforate compare -q old.json more.json --fail-if 'branches>1%'
	says 'branches was scaled' --passes
}

@test "an interrupt or more page faults do not fail a small count, and --count has no tolerance" {
	counted 50 100 >old.json
	counted 51 100 >interrupted.json
	counted 70 120 >faulted.json
	counted 70 100 >more.json
	run -0 perforate compare old.json interrupted.json --fail-if 'instructions>0%' -o out.json
	holds '[.regions[0].rows[] | select(.event == "instructions") | .verdict] == ["same", "same"]'
	perforate compare -q old.json faulted.json --fail-if 'instructions>0%' --fail-if 'instructions/call>0%'
	run -1 perforate compare -q old.json more.json --fail-if 'instructions>0%'
	counted 1000000 0 translation >old.json
	counted 1000001 0 translation >new.json
	run -1 perforate compare old.json new.json --fail-if 'instructions>0%'
	omits tolerance
}

@test "a breakdown of impossible counts is unavailable in every format, and says why" {
	with_total UOPS_RETIRED.RETIRE_SLOTS 0 >dead.json
	for format in table csv markdown html json; do
		run -0 perforate report dead.json --format $format
		says 'unavailable, as nothing was retired'
		omits 'backend bound' backend_bound 'Instructions wait'
	done
	perforate report dead.json -q -o out.json
	holds '.regions[0].topdown | .shares == {} and .bottleneck == null and (.marks | index("unavailable")) != null'
	run -0 perforate compare "$DATA/profile-v1.json" dead.json -o out.json
	says 'top-down is not compared' 'new side'
	holds 'all(.regions[0].rows[]; .basis != "share")'
	perforate compare -q "$DATA/profile-v1.json" "$DATA/profile-v1.json" -o out.json
	holds '[.regions[].rows[] | select(.basis == "share")] | length >= 4'
}

@test "no slots, too much retired and an event without a turn each have their own reason" {
	while read -r event total reason; do
		with_total "$event" "$total" >dead.json
		perforate report dead.json -q -o out.json
		holds ".regions[0].topdown | .bottleneck == null and (.reason | contains(\"$reason\"))"
	done <<-'END'
		CPU_CLK_UNHALTED.THREAD 0 no slots
		UOPS_RETIRED.RETIRE_SLOTS 1e15 more was retired
		UOPS_ISSUED.ANY null never had a turn
	END
}

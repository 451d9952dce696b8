#!/usr/bin/env bats
# Hardware counters through rdpmc and at stops, over a PMU that single-steps. The counts are derived in nested.S.
load helpers

setup() {
	need_x86 'the stepping PMU'
	cd "$BATS_TEST_TMPDIR" || return
}

count_nested() {
	gcc -o nested "$DATA/nested.S"
	timeout 120 "$BUILD/perforate-stepped" -q -e instructions,branches,cycles -o out.json "$@" \
		-r outer -r spin -r choose -r hand_over -r descend ./nested
	holds '[r("outer").events | .instructions, .branches | .total, .self, .min, .max] == [1200, 90, 120, 120, 640, 60, 64, 64]'
	holds '[r("spin", "choose", "hand_over", "descend").events.instructions.total] == [840, 70, 440, 180]'
	holds '[r("spin", "choose", "hand_over", "descend").events.branches.total] == [420, 40, 220, 110]'
	holds 'r("hand_over").events.instructions.self == 20 and r("descend").calls == 40'
}

@test "instructions and branches are exact at stops" {
	count_nested --engine=trap
}

@test "stubs read the counters themselves, and remove their own share exactly" {
	need_stubs
	count_nested --engine=patch
	holds '.engine == "patch" and .stub_cost != null and .trapping_sites == []'
	holds 'r("spin").events.cycles.total | between(3 * 840 * 0.9; 3 * 840 * 1.1)'
}

@test "a context switch in the middle of a stub's reading changes no count" {
	STEPPED_SWITCHES=7 count_nested --engine=patch
	used_engine patch
}

@test "a thread that moves between two kinds of core, also while it reads, is counted exactly with no stop" {
	need_stubs
	STEPPED_MOVES=1009 count_nested --engine=patch
	holds '.engine == "patch" and .trapping_sites == [] and .counter_reads == "direct"'
	holds '[.regions[].events.instructions.marks[]] == []'
}

@test "where reading is costly, named events are still exact, and a line says what they cost" {
	need_stubs
	STEPPED_SLOW=1 count_nested --engine=patch
	holds '.engine == "patch" and .counter_reads == "slow" and .read_cost > 0'
	holds '[.regions[].events.instructions.marks[]] == [] and any(.notes[]; test("us a call here, as a hypervisor"))'
}

#!/usr/bin/env bats
# Instructions on the kernel's PMU driver, under $ENGINE. The counts are derived in testdata/aarch64.
load guest

NESTED=(-r outer -r spin -r choose -r hand_over -r descend)

# nested_is_right CALLS_OF_OUTER
nested_is_right() {
	holds "r(\"outer\") | .calls == $1 and (.events.instructions | [.total, .self, .min, .max] == [120 * $1, 9 * $1, 120, 120])"
	holds "[r(\"spin\", \"choose\", \"hand_over\", \"descend\").events.instructions.total / $1] == [84, 5, 44, 20]"
	holds "[r(\"spin\", \"choose\", \"hand_over\", \"descend\").events.instructions.self / $1] == [84, 5, 2, 20]"
	holds "r(\"descend\") | .calls == 4 * $1 and .outermost == $1"
	holds '.regions[].events.instructions.marks == []'
}

used_the_engine() {
	holds ".engine == \"$ENGINE\""
	[ "$ENGINE" = trap ] || holds '.trapping_sites == [] and .stub_cost != null'
}

@test "a loop, short or long, without the probes' share" {
	for trips in 1 20000000; do
		count -r count_down counted $trips 3
		holds "r(\"count_down\").events.instructions | [.total, .min, .max] == ([3, 1, 1] | map(. * (2 * $trips + 2)))"
		used_the_engine
	done
}

@test "total and self of nested and recursive regions" {
	count "${NESTED[@]}" nested
	nested_is_right 10
	used_the_engine
}

@test "on several threads" {
	count --per-thread "${NESTED[@]}" counted threads
	nested_is_right 50
	holds '[r("outer").threads[].events.instructions.total] | sort == [600, 1200, 1800, 2400]'
	used_the_engine
}

@test "across a fork" {
	count "${NESTED[@]}" counted fork
	nested_is_right 15
	used_the_engine
}

@test "under signals that stop the thread at any point" {
	count "${NESTED[@]}" stubs pestered
	nested_is_right 200
	used_the_engine
}

@test "a boundary on each instruction that depends on its address" {
	labels=(adr adrp load_32 load_64 load_signed load_double load_vector prefetch taken not_taken cbz cbnz tbz tbnz b
		bl blr blr_link end)
	ranges=()
	for ((i = 1; i < ${#labels[@]}; i++)); do
		ranges+=("$(between relative "at_${labels[i - 1]}" "at_${labels[i]}")")
	done
	count "${ranges[@]}" relative
	holds '.regions[].calls == 10'
	for figure in min max; do
		holds "[.regions[].events.instructions.$figure] == [3, 4, 3, 3, 3, 4, 4, 1, 1, 1, 1, 1, 1, 1, 1, 7, 7, 6]"
	done
	used_the_engine
}

@test "a boundary around an exclusive load and its store counts, and one between them moves to the load and is marked" {
	count -r increment "$(between exclusive at_load at_retry)" "$(between exclusive at_retry at_end)" exclusive
	holds '[.regions[] | .calls, .events.instructions.min] == [10, 7, 10, 3, 10, 1]'
	holds '.regions[].events.instructions.marks == []'
	count "$(between exclusive at_add at_end)" "$(between exclusive increment at_store)" exclusive
	holds '[.regions[] | .calls, .events.instructions.min] == [10, 4, 10, 2]'
	holds '.regions[].events.instructions.marks == ["approximate"]'
}

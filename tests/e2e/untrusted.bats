#!/usr/bin/env bats
# A program that writes over what perforate reads from its memory.
load helpers

LOST="the program wrote over perforate's records"

setup_file() {
	compile "$PROGRAMS/scribbler" scribbler.c -I"$ROOT/lib" -I"$ROOT/lib/arch/$(uname -m)"
}

# scribble PART SEED [OPTION...]. Whatever happens to the program, perforate must end, and save a profile.
scribble() {
	echo "$*"
	rm -f out.json
	run perforate -e time "${@:3}" -r rounds -r hop -r leaf -o out.json "$PROGRAMS/scribbler" "$1" "$2"
	holds '.regions | length == 3'
	holds ".exit_status == $status"
}

count_scribbling() {
	scribble "$1" "$2" -e instructions --count
}

is_exact() {
	[ "$status" = 0 ]
	omits "$LOST"
	counted hop 2000
	counted leaf 2000
}

is_marked() {
	says "$LOST"
	holds 'r("rounds").events.time.marks | index("partial")'
}

# The program prints how often it found something to write over.
did_scribble() {
	[ "$status" = 0 ]
	grep -xE '[1-9][0-9]*' <<<"$output"
}

need_sums() {
	need_machine stubs
	scribble nothing 1 --engine=patch
	is_exact
	used_engine patch
}

need_trace() {
	need_x86 'counting by translation'
	count_scribbling nothing 1
	is_exact
}

@test "sums that are overwritten are reported, and the figures are marked" {
	need_sums
	for part in all records zeroes next tables frames; do
		for seed in 1 2; do
			scribble $part $seed --engine=patch
			[ "$status" = 0 ]
			is_marked
			[ $part = next ] || holds '.regions[].calls | between(0; 2000)'
		done
	done
}

@test "a trace that is overwritten is reported, and its figures are marked" {
	need_trace
	for part in all records zeroes; do
		for seed in 1 2; do
			count_scribbling $part $seed
			# With all of it gone, the program loses the way to its own trace, and faults.
			[ "$status" = 0 ] || [ $part = all ]
			is_marked
			holds 'r("rounds").events.instructions.total | below(1e9)'
		done
	done
}

@test "small changes to the sums, also while they are read, do not harm perforate" {
	need_sums
	for seed in 1 2; do
		for part in nudge race; do
			scribble $part $seed --engine=patch
			did_scribble
		done
	done
}

@test "groups and slow calls that are overwritten do not harm perforate" {
	need_sums
	for part in records zeroes tables frames nudge race; do
		scribble $part 3 --engine=patch --by 'str(arg0)' --per arg1 --slowest 3
	done
}

@test "small changes to a trace, also while it is read, do not harm perforate" {
	need_trace
	for seed in 1 2; do
		for part in nudge race; do
			count_scribbling $part $seed
			did_scribble
		done
	done
	for part in nudge race records; do
		scribble $part 3 --simulate
	done
}

@test "the trap engine shares no memory to write over" {
	scribble all 1 --engine=trap
	is_exact
	[ "${lines[0]}" = 0 ]
}

@test "a loader's record that is overwritten changes no count" {
	for engine in trap patch; do
		scribble loader 1 --engine=$engine
		did_scribble
		is_exact
	done
	is_x86 || return 0
	count_scribbling loader 1
	is_exact
}

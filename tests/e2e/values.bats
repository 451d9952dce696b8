#!/usr/bin/env bats
# What a VALUE stands for, in each language and build. The fixtures print the values that their calls have.
load helpers
load values

# build [FLAG...]: makes ./values from the fixture in C.
build() {
	compile values values.c "$DATA/values_other.c" "$@"
}

setup_file() {
	compile "$PROGRAMS/values" values.c "$DATA/values_other.c"
}

# all_match PROGRAM [OPTION...]
all_match() {
	"$1" >alone
	values_match "${@:2}" "$1"
}

# groups_are REGION JSON: its calls by key.
groups_are() {
	holds "r(\"$1\").groups | map({(.key): .calls}) | add == $2"
}

# refuses TEXT OPTION...: the program does not start, and the error has this text.
refuses() {
	run -125 perforate -q "${@:2}" "${REFUSING:-$PROGRAMS/values}"
	says "$1"
	omits 'scalars tiny'
}

@test "C from gcc, under each engine" {
	all_match "$PROGRAMS/values" --engine=patch
	all_match "$PROGRAMS/values" --engine=trap
	! is_x86 || all_match "$PROGRAMS/values" --count
}

@test "gcc's locations of an inlined copy are those at its entry, before it changes its parameter" {
	perforate -q -o out.json -r copied --by n "$PROGRAMS/values" >printed
	groups_are copied "$(awk '$2 == "n" && $1 == "?copied" { print $3 }' printed | jq -Rn '[{(inputs): 1}] | add')"
}

@test "C without optimisation, and from clang" {
	need clang
	for build in 'gcc -O0' 'clang -O0' 'clang -O2'; do
		COMPILER=${build% *} build "${build#* }"
		all_match ./values
	done
}

@test "split DWARF, in its files and in a package" {
	need clang
	need llvm-dwp
	for build in 'gcc -gdwarf-5' 'gcc -gdwarf-4' 'clang -gdwarf-5'; do
		for source in values values_other; do
			COMPILER=${build% *} compile $source.o $source.c -c -gsplit-dwarf "${build#* }"
		done
		gcc -o values values.o values_other.o
		all_match ./values
	done
	llvm-dwp values.dwo values_other.dwo -o values.dwp
	rm ./*.dwo
	all_match ./values
}

@test "link-time optimisation, with a separate debug file that dwz has shared out" {
	need dwz
	build -flto
	cp values twin
	dwz -m "$PWD/common.debug" values twin
	objcopy --only-keep-debug values values.debug
	objcopy --strip-all --add-gnu-debuglink=values.debug values
	all_match ./values
}

@test "C++" {
	need clang++
	for build in 'g++ -O2' 'clang++ -O0'; do
		COMPILER=${build% *} compile values values.cc -std=c++17 "${build#* }"
		all_match ./values
	done
}

@test "Rust" {
	need rustc
	for level in 0 2; do
		rustc -g -Copt-level=$level -o values "$DATA/values.rs"
		all_match ./values
	done
}

@test "Go, and its registers without debug information" {
	need go
	export GOCACHE=$PROGRAMS/go GOPATH=$PROGRAMS/gopath
	for flags in '-N -l' ''; do
		go build -gcflags="$flags" -o values "$DATA/values.go"
		all_match ./values
	done
	objcopy --strip-debug values
	perforate -q -o out.json -r main.scalars --by arg2 ./values >/dev/null
	groups_are main.scalars '{"100": 1, "101": 1}'
}

@test "without debug information, registers are signed numbers and a clone has none" {
	for flag in -g0 -g1; do
		build $flag
		perforate -q -o out.json -r scalars -r changed -r cloned --by scalars:arg3 --by changed:retval \
			--by cloned:arg3 ./values >/dev/null
		groups_are scalars '{"-1": 1, "-2": 1, "-3": 1}'
		groups_are changed '{"15": 1, "18": 1, "21": 1}'
		groups_are cloned '{"(unreadable)": 3}'
		REFUSING=./values refuses 'use arg0 to arg5' -r scalars --by medium
		says "no debug information on the parameters of 'scalars'"
	done
	REFUSING=./values refuses "the type of 'arg0' is not known" -r members --by 'arg0->kind'
}

@test "slow calls show the scalar parameters and the result, and no string" {
	perforate -q -o out.json --slowest 9 -r scalars -r spilled -r strings "$PROGRAMS/values" >/dev/null
	holds 'r("scalars").slowest[] | select(.call == 2).values == {tiny: "-1", small: "65534", medium: "-1",
		big: "18446744073709551614", yes: "true", kind: "-1", retval: "0"}'
	holds 'r("spilled").slowest[].values | has("j") and (has("skipped") | not)'
	holds 'r("strings").slowest[].values.text | test("^0x[0-9a-f]+$")'
	run -1 grep xxx out.json
}

@test "a range has the variables at its start, and the caller of its function" {
	range=values.c:$(line_of values.c range)-$(line_of values.c end)
	build -O0
	for program in ./values "$PROGRAMS/values"; do
		perforate -q -o out.json -r "$range" -r "again=$range" --by "$range:doubled" --per sum "$program" >/dev/null
		groups_are "$range" '{"0": 1, "2": 1, "4": 1}'
		holds 'r("again").units == 3 + 7 + 11'
		perforate -q -o out.json -r "$range" --by caller "$program" >/dev/null
		groups_are "$range" '{"call_optimised": 3}'
	done
	refuses 'it has base, sum and doubled' -r "$range" --by absent
	refuses 'is a range' -r "$range" --by retval
}

@test "a value goes to each region that has it, or to those that a label, a spec or a glob's match names" {
	perforate -q -o out.json -r 'sp*ed' -r 'h*t' -r size=strings -r scalars \
		--by yes --by 'sp*ed:b' --by hidden_result:seed --by size:size "$PROGRAMS/values" >/dev/null
	groups_are scalars '{"false": 2, "true": 1}'
	groups_are spilled '{"2": 1, "3": 1, "4": 1}'
	groups_are hidden_result '{"70": 1, "71": 1, "72": 1}'
	holds '(r("size").groups | length == 6) and (r("host") | has("groups") | not)'
}

@test "unknown names fail before the run, with those that exist" {
	refuses "--by 'size': 'scalars' has no parameter 'size'" -r scalars --by size
	says 'it has tiny, small, medium, big, yes and kind'
	refuses "'req->next' has no member 'knd'" -r scalars -r members --by 'req->next->knd'
	says "did you mean 'kind'" 'code, first and second'
	refuses "no region is called 'scalar'" -r scalars --by scalar:tiny
	says "did you mean 'scalars'"
	refuses 'malloc@libc' -r malloc --by bytes
}

@test "values that cannot be what is asked of them fail before the run" {
	refuses 'vector register' -r spilled --by skipped
	refuses 'it has x, y and z' -r by_value --by pair
	refuses 'use str(req->tag)' -r members --by 'req->tag'
	refuses "'req->grid' has 2 elements" -r members --by 'req->grid[2][0]'
	refuses 'neither a pointer nor an array' -r scalars --by '*tiny'
	refuses 'not a string' -r scalars --by 'str(tiny)'
	refuses "'members' returns nothing" -r members --by retval
	refuses 'a pointer, and not an integer' -r members --per p
	refuses 'it is not a number' -r members --per caller
	refuses "expected ')'" -r members --by 'str(p'
	refuses "has both --by 'tiny' and --by 'caller'" -r scalars --by tiny --by caller
}

@test "a value that a region which comes late turns out to lack fails after the run" {
	printf '#!/bin/sh\nexec "%s"\n' "$PROGRAMS/values" >script
	chmod +x script
	perforate -q -o out.json -r scalars --by yes ./script >/dev/null
	groups_are scalars '{"false": 2, "true": 1}'
	run -125 perforate -q -o out.json -r scalars --by size ./script
	says "'scalars' has no parameter 'size'" 'scalars tiny'
	holds 'r("scalars").calls == 3'
}

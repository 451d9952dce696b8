#!/usr/bin/env bats
# Many threads, children, signals and frames.
load stress

# strain MODE AMOUNT WAY
strain() {
	AMOUNT=$2 begin "$3" "$(program strain)" "$1"
	finish 0
	has_calls "$(<said)"
	holds 'r("work") | .unwound == 0 and .unfinished == 0' out/run.json
}

recurse() {
	AMOUNT=$1 begin "$2" -r descend "$(program strain)" deep
	finish 0
	holds "r(\"descend\") | .calls == $1 and .outermost == 1 and .unwound == 0 and .unfinished == 0" out/run.json
	[ "$2" = hot ] || used_engine "${2/values/patch}" out/run.json
}

@test "live threads" {
	for_each_way strain crowd "$(size 2000 100)"
}

@test "short threads" {
	for_each_way strain relay "$(size 20000 300)"
}

@test "live children" {
	for_each_way strain brood "$(size 300 20)"
}

@test "a storm of signals" {
	for_each_way strain storm "$(size 20000 500)"
}

@test "deep recursion" {
	for_each_way recurse "$(size 100000 5000)"
}

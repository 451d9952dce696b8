#!/usr/bin/env bats
# Call graphs and simulated counts in report, annotate and compare, from profiles that are written by hand. The sample
# is that of annotate.bats, with its call graph and made-up misses.
# shellcheck disable=SC2016 # jq has dollar signs of its own.
load helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$DATA/profile-simulated-v1.json" sim.json
}

# graph OUTPUT 'STACK OWN [CALLS]'...: a profile with these stacks, callers first. A name may end in @FILE. The calls of
# the first stack are the region's.
graph() {
	jq --args 'def sum(f): map(f) | add // 0;
		[$ARGS.positional[] | split(" ") | {path: (.[0] | split(";")), own: (.[1] | tonumber), calls: (.[2] // 1 | tonumber)}] as $all |
		($all | map(.path[-1]) | unique) as $names | def bare: split("@")[0];
		def below($path): $all | map(select(.path[:$path | length] == $path)) | sum(.own);
		def costs: {calls: sum(.calls), inclusive: sum(.path as $p | if $p[:-1] | index([$p[-1]]) then 0 else below($p) end)};
		.regions[0] |= (.calls = $all[0].calls | .outermost = .calls | .events.instructions.total = ($all | sum(.own)) |
			.contexts = [$all[] | .path as $p | [($all | map(.path) | index([$p[:-1]])), ($names | index([$p[-1]])), .own]] |
			.functions = [$names[] as $name | $all | map(select(.path[-1] == $name)) | costs + {
				name: ($name | bare), file: ($name | split("@")[1] // "prog"), address: "0x10", instructions: sum(.own),
				blocks: [{address: "0x10", end: "return", count: sum(.own), code: "c3"}],
				callers: [map(select(.path[1])) | group_by(.path[-2])[] | .[0].path[-2] as $from |
					costs + {name: ($from | bare), index: ($names | index([$from]))}]}])' \
		"${@:2}" <"$DATA/profile-counted-v1.json" >"$1"
}

@test "report and annotate show calls, inclusive costs and callers, and mark those that may be too low" {
	graph a.json 'main 10' 'main;parse 90 3' 'main;parse;lex 600 30' 'main;parse;parse 50 2' 'main;lex 250 5'
	run -0 perforate report a.json
	has_lines 'main 1,000 100.0% 1' 'lex 850 85.0% 35 parse, main' 'parse 740 74.0% 5 main, parse'
	run -0 perforate annotate a.json --function parse
	has_lines 'in all 5 740 74.0%' 'called by main 3 740 74.0%' 'called by parse 2 0 0.0%' 'calls lex 30 600 60.0%'
	jq '.regions[0].callers_are_missing = true' a.json >low.json
	run -0 perforate report low.json
	has_lines 'lex >850 85.0% 35 parse, main'
	says 'callers were not seen'
	run -0 perforate report "$DATA/profile-counted-v1.json"
	omits inclusive
}

@test "folded stacks are those that went in, after sorting, saving and summing, also where two functions share a name" {
	graph a.json 'main 1' 'main;init@liba.so 20' 'main;init@liba.so;z 300' 'main;init 4000' 'main;init;z 5'
	graph b.json 'main 1' 'main;z 90000' 'main;init 1' 'main;init;z 1'
	perforate report a.json b.json -q -o sum.json
	prints $'main 2\nmain;init 20\nmain;init;z 300\nmain;init 4001\nmain;init;z 6\nmain;z 90000' perforate annotate sum.json --format folded
	prints $'main;init 20\nmain;init;z 300' perforate annotate a.json --format folded --function init@liba.so
	holds '.regions[0].functions | . as $all | .[0] | .name == "z" and .calls == 4 and .inclusive == 90306 and
		(.callers | map([.name, $all[.index // 99].file, .calls, .inclusive])) ==
			[["main", null, 1, 90000], ["init", "liba.so", 1, 300], ["init", "prog", 2, 6]]' sum.json
	jq '.regions[0].contexts_are_cut = true' b.json >cut.json
	run -0 perforate report a.json cut.json -q -o sum.json
	run -0 perforate annotate sum.json -o stacks.folded
	says 'too many calling contexts'
	perforate report a.json "$DATA/profile-counted-v1.json" -q -o mixed.json
	holds '.regions[0] | .contexts == null and all(.functions[]; .inclusive == null) and (.notes[0] | test("no call graph"))' mixed.json
	run -125 perforate annotate mixed.json --format folded
	says 'no call stacks' 'measure again'
}

@test "callgrind_annotate reads the calls and the simulated events" {
	need callgrind_annotate
	graph a.json 'main 10' 'main;parse 90 3' 'main;parse;lex@liba.so 600 30' 'main;parse;parse 50 2' 'main;lex@liba.so 250 5'
	perforate annotate a.json -q -o callgrind.out
	run -0 callgrind_annotate --inclusive=yes --threshold=100 --show-percs=no --show=Ir callgrind.out
	has_lines '1,000 PROGRAM TOTALS' '1,000 ???:main [prog]' '850 ???:lex [liba.so]' '740 ???:parse [prog]'
	perforate annotate sim.json -q -o callgrind.out
	grep -A1 -x 'calls=3 0x1129 6' callgrind.out | grep -qx '0x1133 14 3006'
	run -0 callgrind_annotate --threshold=100 --show-percs=no --show=SimLoads,SimBranchMisses,SimCycles callgrind.out
	has_lines '4 5 4,000 PROGRAM TOTALS' '3 5 3,206 countdown.S:countdown [countdown]'
}

@test "a comparison names the path that grew, and not the costliest one" {
	graph old.json 'main 1' 'main;big 1' 'main;big;copy 9000' 'main;small 1' 'main;small;copy 100'
	graph new.json 'main 1' 'main;big 1' 'main;big;copy 9000' 'main;small 1' 'main;small;copy 600' 'main;big;scan@libc.so 70'
	run -1 perforate compare old.json new.json --fail-if 'instructions>1%' -o out.json -o out.md
	has_lines 'copy grew, +500, called by small <- main' 'scan is new, +70, called by big <- main'
	says 'copy is called by small <- main'
	holds '.regions[0].functions[0] | .called_by == ["small", "main"] and .inclusive == {old: 9100, new: 9600}'
	grep -qF 'called by small &lt;- main' out.md
}

@test "work that is inlined, outlined or renamed does not outrank what grew" {
	graph old.json 'main 1' 'main;parse 100' 'main;parse;next 5000 50' 'main;sum 9' 'main;sum;add 2000 20' 'main;hash 30'
	moves() {
		graph new.json 'main 1' 'main;hash 70' "${@:2}"
		perforate compare old.json new.json -q -o out.json
		holds '.regions[0].functions | .[0].name == "hash" and (map(select(.moved != 0) | {(.name): .moved}) | add) == '"$1"
	}
	moves '{parse: 5000, next: -5000}' 'main;parse 5100' 'main;sum 9' 'main;sum;add 2000 20'
	run -0 perforate compare old.json new.json
	has_lines 'hash 30 70 0 +40 +133.3%' 'parse 100 5,100 +5,000 0 moved' 'next 5,000 0 -5,000 0 vanished'
	moves '{parse: 3000, next: -3000}' 'main;parse 3100' 'main;parse;next 2000 20' 'main;sum 9' 'main;sum;add 2000 20'
	moves '{parse: -90, part: 90, add: -2000, plus: 2000}' 'main;parse 10' 'main;parse;part 95' 'main;parse;part;next 5000 50' \
		'main;sum 9' 'main;sum;plus 2010 20'
	graph new.json 'start 1' 'start;parse 100' 'start;parse;next 5000 50' 'start;sum 9' 'start;sum;add 2000 20' 'start;hash 30'
	run -0 perforate compare old.json new.json
	has_lines 'start 0 1 +1 0 new'
}

@test "a gain is no move where the loss is elsewhere, in another file, or in the cost of each call" {
	graph old.json 'main 1' 'main;a 1000' 'main;a;leaf 1000 10' 'main;b 1' 'main;b;gone 500' 'main;c 900'
	graph new.json 'main 1' 'main;a 400' 'main;a;leaf 1600 10' 'main;b 1' 'main;b;scan@libc.so 500' 'main;c 1400'
	perforate compare old.json new.json -q -o out.json
	holds '.regions[0].functions | length == 5 and all(.moved == 0) and .[0].name == "leaf"'
}

@test "where the calls differ, the functions are compared per call" {
	graph old.json 'main 2000 1000' 'main;grew 100000 1000' 'main;steady 500000 1000'
	graph new.json 'main 1000 500' 'main;grew 75000 500' 'main;steady 250000 500'
	run -0 perforate compare old.json new.json
	has_lines 'instructions/call in old new difference change' 'grew 100 150 +50 +50.0%' 'grew grew, +50 a call, called by main'
	omits steady
}

@test "simulated misses are shown by function, line and instruction, and can rank the code" {
	run -0 perforate report sim.json
	has_lines 'countdown 3,206 80.2% 0 0 0 5' 'main 794 19.9% 1 1 1 0'
	says 'simulated top-down' '--caches l1i=32K:8,l1d=32K:8,ll=8M:16,line=64'
	run -0 perforate annotate sim.json
	has_lines 'countdown.S:14 in main 790 19.8% 1 1 1 0' 'countdown.S:8 in countdown 1,700 42.5% 0 0 0 5'
	has_lines 'misses: L1i 1, L1d 1, LL 1' '| misses: branch 5'
	run -0 perforate annotate sim.json --sort-key sim-l1d-misses
	has_lines 'main 100.0% 1 1133 countdown.S:14' 'main (countdown): 5 instructions, 1 sim-l1d-misses, 100.0%'
	run -125 perforate annotate "$DATA/profile-counted-v1.json" --sort-key sim-cycles
	says 'without --simulate'
	run -125 perforate annotate sim.json --sort-key time
	says "cannot sort by 'time'" sim-cycles
}

@test "the simulated shares follow the stated charges, and are never taken for measured ones" {
	charge() { awk -v name="CYCLES_PER_$1" '$1 == "#define" && $2 == name { print $3 }' "$ROOT/lib/profile/simulation.h"; }
	perforate report sim.json -q -o out.json -o out.md
	holds ".regions[0] | .topdown == null and (.simulated_topdown.shares | map_values(. * 4000 | round) |
		.retiring == (3011 * $(charge INSTRUCTION) | round) and .frontend_bound == $(charge L1I_MISS) and
		.bad_speculation == 5 * $(charge BRANCH_MISS) and length == 4 and (add | between(3999; 4001)))"
	grep -q 'simulated retiring' out.md
	need_jsonschema
	jq 'walk(if type == "object" and has("properties") and .type == "object" then .additionalProperties //= false else . end)' \
		"$ROOT/docs/profile.schema.json" >strict.json
	/usr/bin/python3 -W ignore -m jsonschema -i out.json strict.json
}

@test "simulated counts are summed and gated by function, but not across different caches" {
	perforate report sim.json sim.json -q -o out.json
	holds '.caches.ll.ways == 16 and (.regions[0].functions[0] | .sim_cycles == 6412 and .blocks[1].sim_branch_misses == [0, 10])'
	jq '.regions[0] |= (.events["sim-ll-misses"].total = 8 | .functions[0].sim_ll_misses = 7)' sim.json >new.json
	run -1 perforate compare sim.json new.json -q --fail-if 'sim-ll-misses>1%'
	says 'it grew in countdown (+7)' 'called by main'
	jq '.caches.ll.size *= 2' sim.json >other.json
	for command in compare report; do
		run -125 perforate "$command" sim.json other.json
		says 'different caches' 'll=8M:16' 'll=16M:16' 'the same --caches'
	done
	run -0 perforate compare "$DATA/profile-counted-v1.json" sim.json
	says 'only the new side was measured with --simulate' 'one side has no call graph'
	omits 'sim-cycles in'
}

@test "a damaged call graph or model is refused" {
	for damage in '.regions[0].functions[0].callers[0].name = "nobody"' '.regions[0].functions[0].callers[0].index = 2' \
		'.regions[0].contexts[0][0] = 0' '.regions[0].contexts[1][1] = 2' '.regions[0].contexts[1][2] = -1' \
		'.regions[0].functions[1].inclusive = "x"' '.regions[0].functions[0].blocks[1].sim_cycles = [1]' '.caches.line = 0'; do
		jq "$damage" sim.json >bad.json
		run -125 perforate report bad.json
		says 'bad.json is damaged'
	done
}

@test "--caches says what is wrong with a model, and saves a right one" {
	refuses() {
		run -125 perforate --caches "$1" true
		says "${@:2}"
	}
	refuses l1d=48K '96 sets' 'power of two' 'l1d=48K:12'
	refuses l2=1M "'l2=1M' does not describe a cache"
	refuses '' 'does not describe a cache'
	refuses l1d=32K:0 'cannot have 0 ways'
	refuses line=48 'a line cannot have 48 bytes'
	refuses ll=4G 'at most 1G'
	run -125 perforate -e sim-cycles true
	says 'add --simulate'
	is_x86 || return 0
	perforate -q --caches 'L1D = 48KiB:12, ll=2m' --simulate -o out.json true
	holds '.caches == {l1i: {size: 32768, ways: 8}, l1d: {size: 49152, ways: 12}, ll: {size: 2097152, ways: 16}, line: 64}'
}

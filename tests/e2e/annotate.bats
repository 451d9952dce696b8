#!/usr/bin/env bats
# Counts by function and by block, in annotate, report and compare. The sample profile was written by hand from
# testdata/countdown.S: main runs 5 instructions, and calls countdown, with 1,002, three times.
# shellcheck disable=SC2016 # Assembly and jq have dollar signs of their own.
load helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$DATA/profile-counted-v1.json" old.json
}

# edit OUTPUT FILTER [JQ_OPTION...]: the sample with a change. f(N) is a function, and costs(NAME; N) makes one.
edit() {
	jq "${@:3}" 'def f(n): .regions[0].functions[n];
		def costs(name; n): {name: name, file: "countdown", address: "0x2000", instructions: n};
		def summed: .regions[0] |= (.events.instructions.total = ([.functions[].instructions] | add));'"$2" old.json >"$1"
}

@test "the listing has counts, branches, calls and loops from the profile alone" {
	run -0 perforate annotate old.json
	has_lines 'main: 3,011 instructions in 1 call, counted in software' \
		'0.1% 3 1129 movl $0x1f4, %ecx' '* 99.6% 1,500 112e | decl %ecx' '| # countdown.S:8' \
		'1,500 1130 | jne 0x112e ^ back, taken 1,497, not 3' '0.0% 1 1138 callq 0x1129 -> countdown' \
		'| loop, 99.6%: 3 entries, mean 500 trips'
}

@test "source text is shown where the file is there, and doubted if it is newer than the run" {
	cp "$DATA/countdown.S" .
	run -0 perforate annotate old.json
	has_lines '| # countdown.S:8 jnz 1b'
	omits warning
	edit early.json '.started = "2001-01-01T00:00:00Z"'
	run -0 perforate annotate early.json
	says 'saved after the run, so lines may have moved: countdown.S'
	rm countdown.S && mkfifo countdown.S
	run -0 perforate annotate old.json
	has_lines '| # countdown.S:8'
}

@test "a function or a range of addresses can be picked" {
	run -0 perforate annotate old.json main --function 'ma*@countdown'
	says 'main (countdown): 5 instructions'
	omits decl
	run -0 perforate annotate old.json --start 0x1130 --stop 1133
	says 'countdown (countdown): 1,503 instructions' jne ret
	omits decl
	omits callq
	edit two.json '.regions += [.regions[0] | .name = "inner" | del(.functions[1])] | .regions |= reverse'
	run -0 perforate annotate two.json --start 0x1133
	says "showing region 'main'"
}

@test "the listing fits the terminal, and has colour only there" {
	COLUMNS=50 run -0 perforate annotate old.json
	[ "$(wc -L <<<"$output")" -le 50 ]
	says 'taken 1,497'
	omits $'\e'
	need script
	TERM=xterm NO_COLOR='' run -0 script -qec "'$PERFORATE' annotate old.json" /dev/null
	says $'\e[31m*'
	TERM=xterm NO_COLOR=1 run -0 script -qec "'$PERFORATE' annotate old.json" /dev/null
	omits $'\e'
}

@test "code is read for the profile's architecture, and what capstone cannot read is bytes" {
	# From the Arm manual: subs w0, w0, #1 is 0x71000400, and ret 0xd65f03c0.
	edit arm.json '.machine.architecture = "aarch64" | f(1).blocks[3].code = "00040071 c0035fd6"'
	run -0 perforate annotate arm.json --function main
	says '1142  subs w0, w0, #1' '1146  ret'
	edit odd.json 'f(1).blocks[3].code = "62ffffffffff c3"'
	run -0 perforate annotate odd.json
	says '.byte 0x62,0xff,0xff,0xff,0xff,0xff'
	edit other.json '.machine.architecture = "vax"'
	run -0 perforate annotate other.json
	says '.byte 0xff,0xc9' 'cannot read vax'
}

@test "a binary that has changed is noticed" {
	need_x86
	compile countdown countdown.S -Wl,--build-id=0x45b0db51ee4a068d842a2a84266330b24df69620
	run -0 perforate annotate old.json
	omits changed
	compile countdown countdown.S -Wl,--build-id=0x11223344
	run -0 perforate annotate old.json
	says 'countdown has changed since the run (its build id was 45b0db51ee4a, and is 11223344)' decl
	edit bare.json '.files[0].build_id = null | f(0).blocks[0].code = "b9f5010000"'
	run -0 perforate annotate bare.json
	says 'its code differs'
}

@test "Graphviz reads the graph, whose edges carry their counts" {
	need dot
	edit named.json 'f(0).name = $name' --arg name $'a"b\\N &lt; <c>\n\e'
	run -0 perforate annotate named.json -q -o graph.dot
	[ -z "$output" ]
	dot -Tjson graph.dot >graph.json
	# In main: 3 returns from calls, and the 3 calls. In countdown: into the loop, around it, and out.
	holds '[.edges[].label | ltrimstr("  ")] | sort == ["1", "1", "1", "1", "1", "1", "1,497", "3", "3"]' graph.json
	holds '.edges[] | select(.label == "  1,497") | .head == .tail' graph.json
	holds '[.. | .text? // empty] | index("a\"b\\N &lt; <c>\\x0a\\x1b: 99.8%") != null' graph.json
}

@test "callgrind_annotate finds the same totals, by function and by line" {
	need callgrind_annotate
	cp "$DATA/countdown.S" .
	edit named.json 'f(1).name = "(2) main\nfn=x"'
	perforate annotate named.json -q -o callgrind.out
	grep -qx 'jcnd=1497/1500 0x112e 7' callgrind.out
	run -0 callgrind_annotate --threshold=100 --show-percs=no callgrind.out
	has_lines '3,011 1,507 0 PROGRAM TOTALS' '3,006 1,503 . countdown.S:countdown [countdown]' \
		'5 4 . countdown.S:(2) main\x0afn=x [countdown]' $'1,500 1,500 . \tjnz 1b'
	omits WARNING
}

@test "annotate's errors name the cause and a next step" {
	refuses() {
		run -125 perforate annotate "${@:3}"
		says "$1" "$2"
	}
	edit two.json '.regions += [(.regions[0] | .name = "other"), {name: "idle", status: "never-called", events: {}}]'
	refuses 'made without --count' 'perforate --count' "$DATA/profile-v1.json"
	refuses 'needs a profile' 'perforate annotate run.json'
	refuses 'has 2 regions' "'main', 'other'" two.json
	refuses "'idle' has no counted code: never called" 'an input that reaches it' two.json idle
	refuses "no region 'mian'" "did you mean 'main'?" old.json mian
	refuses "no region 'countdown'" "--function 'countdown'" old.json countdown
	refuses "no function 'countdwon'" "did you mean 'countdown'?" old.json --function countdwon
	refuses 'no instruction between those addresses' objdump old.json --start 0x9000
	refuses 'is not after --start' excludes old.json --start 20 --stop 10
	refuses "'xyz' is not an address" hexadecimal old.json --start xyz
	refuses "no format 'csv'" 'dot, callgrind and folded' old.json --format csv
}

@test "functions and blocks survive saving, and follow the schema" {
	edit rich.json 'f(1) |= (.file = null | .sources += ["other.h"] | .blocks[3] += {sources: [0, 1], rep_steps: [9, 0]}
		| .blocks[3].address = "0xffffffffff600001")'
	perforate report rich.json -q -o saved.json
	[ "$(jq -S '.regions[0].functions' rich.json)" = "$(jq -S '.regions[0].functions' saved.json)" ]
	need_jsonschema
	/usr/bin/python3 -W ignore -m jsonschema -i saved.json "$ROOT/docs/profile.schema.json"
	edit wrong.json 'f(0).blocks[0].code = "b9f"'
	run -1 /usr/bin/python3 -W ignore -m jsonschema -i wrong.json "$ROOT/docs/profile.schema.json"
}

@test "damaged functions and blocks are refused, with the place" {
	while IFS='#' read -r change message; do
		edit bad.json "$change"
		run -125 perforate annotate bad.json
		says "bad.json is damaged: region 1: $message"
	done <<-'END'
		.regions[0].functions = 3#"functions" is not a list
		f(1) = []#function 2: it has no "name"
		f(0).address = 4393#function 1: "address" is not an address
		f(0).instructions = -1#function 1: "instructions" is not a count
		f(0).sources = []#function 1: block 1: a line is in none
		f(0).blocks[1].taken = 1501#function 1: block 2: its branch was taken more often
		f(0).blocks[1].end = "halt"#function 1: block 2: "end" is not
		f(0).blocks[1].lines = [7]#function 1: block 2: "lines" does not have one number
		f(0).blocks[1].lines = [[7]]#function 1: block 2: "lines" does not have one number
		f(0).blocks[1].code = ""#function 1: block 2: "code" is not
		f(0).blocks[1].code = "90" * 16#function 1: block 2: "code" is not
		f(0).blocks[1].address = "0xffffffffffffffff"#function 1: block 2: its code passes
	END
}

@test "summed profiles sum their blocks, however each had cut them" {
	edit cut.json 'f(0).blocks[1:2] = [{address: "0x112e", end: "next", count: 1500, code: "ffc9"},
		{address: "0x1130", end: "branch", target: "0x112e", count: 1500, taken: 1497, code: "75fc"}] | f(1).name = "other"'
	perforate report old.json cut.json -q -o out.json
	holds 'r("main").functions | map([.name, .instructions]) == [["countdown", 6012], ["main", 5], ["other", 5]]'
	holds 'r("main").functions[0].blocks | map([.code, .count, .taken]) ==
		[["b9f4010000", 6, null], ["ffc9", 3000, null], ["75fc", 3000, 2994], ["c3", 6, null]]'
	perforate report old.json old.json -q -o out.json
	holds 'r("main").functions[0].blocks[1] | [.code, .count, .not_taken, .lines] == ["ffc9 75fc", 3000, 6, [7, 8]]'
}

@test "a report has the costliest functions and the sum of the rest" {
	edit many.json '.regions[0].functions = [range(1; 10) | costs("f\(.)"; . * 100)] | summed'
	run -0 perforate report many.json
	has_lines 'f9 900 20.0% countdown' 'f5 500 11.1% countdown' '4 others 1,000 22.2%'
	says 'Counted in software: instructions, branches, rep-steps.'
	run -0 perforate report many.json -V
	has_lines 'f1 100 2.2% countdown'
	run -0 perforate report many.json --format markdown
	has_lines '| main | f9 | 900 | 20.0% | countdown |' '| main | 4 others | 1,000 | 22.2% | |'
}

@test "long names lose their template arguments, and then their parameters" {
	edit long.json 'f(0).name = "(anonymous namespace)::sort<std::pair<int, long> >(char const*, int)"
		| f(1).name = "<a::Parser as core::iter::Iterator>::next<core::option::Option<u8>>"'
	run -0 perforate report long.json
	says '(anonymous namespace)::sort<..>(..) ' '<a::Parser as core::iter::Iterator>::next<..> '
	run -0 perforate report long.json -V
	says 'sort<std::pair<int, long> >(char const*, int)'
}

@test "distorted time is marked in every format, has no verdict, and cannot be gated" {
	for format in table json csv markdown html junit benchstat bencher github; do
		perforate report old.json --format "$format" | grep -i distorted >/dev/null || fail "not marked in $format"
	done
	edit new.json '.regions[0].events.time.total *= 9'
	run -0 perforate compare old.json new.json
	has_lines 'time/call ~250 us ~2.25 ms - none: distorted'
	[ "$(grep -c 'Distorted by' <<<"$output")" = 1 ]
	perforate compare old.json new.json -q -o out.json
	holds 'r("main").rows[] | select(.event == "time") | .verdict == "none" and .change == null'
	run -125 perforate compare old.json new.json --fail-if 'time>2%'
	says "'time>2%' cannot be judged: --count distorts time" 'gate on instructions'
	run -125 perforate report old.json --fail-if 'time>1s'
	says '--count distorts time'
}

@test "counts from hardware and from software are compared with a warning" {
	edit new.json '.events[1].method = "hardware-counter" | del(.regions[0].functions)'
	run -0 perforate compare old.json new.json
	says 'warning: instructions was counted in software on the old side only'
	omits vanished
}

@test "a comparison and a failed gate name the functions behind a change" {
	edit before.json '.regions[0].functions = [costs("grown.isra.0"; 5000), costs("gone"; 40), costs("k::same::h0123456789abcdef"; 900),
		(costs("memset"; 60) | .file = "/lib/libc.so.5" | .rep_steps = 100)] | summed'
	edit after.json '.regions[0].functions = [costs("grown"; 4000), costs("grown.cold"; 1090), costs("added"; 10),
		costs("k::same::hfedcba9876543210"; 900), (costs("memset"; 60) | .file = "/usr/lib/libc.so.6" | .rep_steps = 200)]
		| (.regions[0].functions[] | select(.file == "countdown")).file = "renamed" | summed'
	run -0 perforate compare before.json after.json -o out.json -o out.md
	has_lines 'grown 5,000 5,090 +90 +1.8%' 'gone 40 0 -40 vanished' 'added 0 10 +10 new' 'memset 100 200 +100 +100.0%'
	omits k::same
	grep -qxF '| main | grown | 5,000 | 5,090 | +90 | +1.8% |' out.md
	holds 'r("main").functions | map([.name, .status, .instructions.new - .instructions.old]) ==
		[["grown", "paired", 90], ["gone", "vanished", -40], ["added", "new", 10], ["memset", "paired", 0]]'
	run -1 perforate compare before.json after.json -q --fail-if 'instructions>0.5%'
	says '+1.0%' 'it grew in grown (+90), added (new, +10)'
	run -1 perforate report old.json -q --fail-if 'instructions>3k'
	says 'the most is in countdown (99.8%)'
}

@test "functions without names that merely moved are no change" {
	nameless='def at(address; code; n): costs("\(address)@countdown"; n) | .address = address
		| .blocks = [{address: address, end: "return", count: 1, code: code}];'
	edit before.json "$nameless"'.regions[0].functions = [at("0x10"; "c3"; 900), at("0x20"; "90 c3"; 500), at("0x30"; "31c0 c3"; 70)]'
	edit after.json "$nameless"'.files[0].build_id = "01"
		| .regions[0].functions = [at("0x20"; "c3"; 900), at("0x30"; "90 c3"; 510), at("0x40"; "31c0 c3"; 70)]'
	perforate compare before.json after.json -q -o out.json
	holds 'r("main").functions | map([.old_name, .name, .instructions.new]) == [["0x20@countdown", "0x30@countdown", 510]]'
}

@test "a counted run is annotated with the trips of its loops, however they were compiled" {
	need_x86 'counting by translation'
	for level in -O0 -O1; do
		compile loops loops.c "$level"
		perforate -q --count -r grid -o out.json ./loops
		run -0 perforate annotate out.json
		says '1 entry, 7 trips' '7 entries, mean 13 trips' 'sink = row + column;'
		omits changed
	done
}

@test "one run a side names the function with 1% more work" {
	need_x86 'counting by translation'
	compile before loops.c -O1
	compile after loops.c -O1 -DEXTRA=100
	run -1 perforate compare -q --count -r main --fail-if 'instructions>0.5%' -- ./before ::: ./after
	says 'it grew in tally'
	omits grid
	run -125 perforate --count --fail-if 'time>1s' touch ran
	says '--count distorts time'
	[ ! -e ran ]
}

#!/usr/bin/env bats
# The HTML page in headless Chromium, and histograms in the terminal. tests/support/browser.py explains the steps; it
# also fails on anything on the console, and on any request.
load helpers

browse() {
	command -v chromium >/dev/null || ! grep -qi '^ID=ubuntu' /etc/os-release ||
		skip_for_machine 'Ubuntu has Chromium only as a snap'
	need chromium
	need python3
	timeout --signal=KILL 120 "$ROOT/tests/support/browser.py"
}

# profile FILTER: prints a profile that has only time, changed by a jq filter. region(NAME; [[NS, CALLS]...]) makes one.
profile() {
	jq -n 'def region(name; times): (times | map(.[1]) | add) as $calls | (times | map(.[0] * .[1]) | add) as $total |
		{name: name, status: "measured", calls: $calls, outermost: $calls, events: {time: {total: $total,
			self: $total, min: times[0][0], max: times[-1][0], marks: [], histogram: times}}};
		{format: "perforate-profile", version: 1, command: ["./prog"], run_count: 1, ranks: 1, regions: [],
			events: [{name: "time", canonical: "time", unit: "ns"}]} | '"$1"
}

@test "the page sorts, filters and selects by keyboard, and shows nothing unmeasured as 0" {
	profile '.regions = [region("parse"; [[100, 6], [123, 2]]), region("lex"; [[10, 50]]), region("emit"; [[120, 5]]),
		{name: "absent", status: "not-found", events: {}}] |
		.regions[2] += {notes: ["a note of emit"]} | .regions[2].events.time.marks = ["partial"]' >in.json
	perforate report in.json -q -o page.html
	browse <<-'END'
		theme dark
		open page.html
		expect "dark" := getComputedStyle(document.documentElement).colorScheme
		press Tab Enter
		expect "light" := getComputedStyle(document.documentElement).colorScheme
		expect ["parse", "emit", "lex", "absent"] := column(1)
		expect ["846 ns", ">600 ns", "500 ns", "–"] := column(4)
		expect ["", "partial1 note", "", "not found"] := column(11)
		expect ["6 calls", "2 calls"] := all(".detail .bins > :has(*)").map(bin => bin.title.split(": ")[1])
		press Tab Tab Enter
		expect ["absent", "emit", "lex", "parse"] := column(1)
		press Tab Enter
		expect ["50", "8", "5", "–"] := column(3)
		press Enter
		expect ["5", "8", "50", "–"] := column(3)
		press Tab Tab Tab Tab Tab Tab Tab ArrowDown
		expect ["lex"] := texts(".detail h2")
		press Home
		expect ["a note of emit"] := texts(".detail .note")
		press / S e
		expect ["parse", "absent"] := column(1)
		press x
		expect [[], true] := [column(1), says("0 of 4")]
	END
}

@test "a function named <script> is text, and so are names that would end the data or are not UTF-8" {
	gcc -O2 -o plain -x c - <<<'__attribute__((noipa)) int one(void) { return 0; } int main(void) { return one(); }'
	objcopy --redefine-sym 'one=<script>' plain '<img src=x>'
	perforate -q "$(is_x86 && echo --count || echo --events=time)" -r '<script>' -o live.html './<img src=x>'
	objcopy --redefine-sym $'one=bad\xff' plain bytes
	perforate -q -r 'bad*' -o bytes.html ./bytes
	profile '.regions = [region("</script><script>alert(1)</script>"; [[9, 1]]), region("<!--<script>"; [[8, 1]]),
		region("@DATA@ \"\\ &amp; \u001b"; [[7, 1]])] | .notes = ["<b>note</b>"]' >in.json
	perforate report in.json --format html >saved.html
	browse <<-'END'
		open live.html
		expect [["<script>"], ["./<img src=x>"], 2, 0] := [column(1), texts("h1"), all("script").length, all("img").length]
		expect true := texts(".listing")[0].startsWith("<script>: ")
		open bytes.html
		expect ["bad\\xff"] := column(1)
		open saved.html
		expect ["</script><script>alert(1)</script>", "<!--<script>", "@DATA@ \"\\ &amp; \\x1b"] := column(1)
		expect ["<b>note</b>"] := texts(".note")
	END
}

@test "the page draws top-down bars, counted blocks, and a flame graph that zooms" {
	need_x86 'counting by translation'
	perforate report "$DATA/profile-v1.json" -q -o topdown.html
	gcc -o countdown "$DATA/countdown.S"
	perforate -q --count -r countdown -o counted.html ./countdown
	profile 'def node(name; parent; total): {region: name, parent: parent, calls: 1, events: {time: {total: total, self: 0}}};
		.regions = [region("outer"; [[100, 1]]), region("left"; [[60, 1]]), region("right"; [[20, 1]])] |
		.tree = [node("outer"; null; 100), node("right"; 0; 20), node("left"; 0; 60)]' >tree.json
	perforate report tree.json -q -o tree.html
	browse <<-'END'
		open topdown.html
		expect ["10%", "10%", "55%", "25%"] := all(".topdown .meter > *").map(bar => bar.style.width)
		expect "backend bound" := texts(".topdown .bad td")[0]
		open counted.html
		expect true := texts(".listing .bad").some(line => /1,500 .* dec/.test(line))
		open tree.html
		run void (frames = () => all(".frames button").map(it => `${it.textContent} ${it.style.left} ${it.style.width}`))
		expect ["outer 0% 100%", "left 0% 60%", "right 60% 20%"] := frames().slice(1)
		run all(".frames [tabindex='0']")[0].focus()
		press ArrowDown ArrowDown ArrowRight Enter
		expect ["outer 0% 100%", "right 0% 100%"] := frames().slice(1)
		expect true := says("right: 20 ns total")
		press Escape
		expect 4 := frames().length
	END
}

@test "samples are a flame graph and a ranked table" {
	profile '.samples = {method: "perf-event", frequency: 1000, lost: 7, functions: [{name: "main"}, {name: "<script>"},
		{name: "[vdso]", no_spec: true}], stacks: [{frames: [0, 1], count: 600}, {frames: [0, 2], count: 300},
		{frames: [0], count: 100}]}' >in.json
	perforate report in.json -q -o page.html
	# 1.96 * sqrt(0.6 * 0.4 / 1000) is 3.0 points.
	browse <<-'END'
		open page.html
		expect ["main 100%", "<script> 60%", "[vdso] 30%"] := all(".frames button").slice(1).map(it => `${it.textContent} ${it.style.width}`)
		expect [["<script>", "[vdso]", "main"], ["60.0%", "30.0%", "100.0%"], "± 3.0"] := [column(1), column(5), column(3)[0]]
		expect true := says("perforate -r '<script>'") && says("7 more samples were lost")
		press / v d
		expect true := says("-r cannot name")
	END
}

@test "a comparison's page has old against new, intervals and gates" {
	local runs='.run_count = 10 | .regions[] |= (.call_runs = [range(10) | 1] |
		.events.time |= (.runs = [.total + range(10) - 4.5]))'
	profile '.regions = [region("slower"; [[100, 1]]), region("gone"; [[50, 1]])] | '"$runs" >old.json
	profile '.regions = [region("slower"; [[200, 1]]), region("added"; [[50, 1]])] | '"$runs" >new.json
	run -1 perforate compare old.json new.json -q --fail-if 'slower:time>5%' -o page.html
	browse <<-'END'
		open page.html
		expect ["slower", "time/call", "100 ns", "200 ns", "+100.0%"] := texts(".scroll td").slice(0, 5)
		expect true := /^\[\+9\d\.\d%, \+1[01]\d\.\d%\]$/.test(column(7)[0])
		expect ["new", "same", "vanished", "worse"] := column(8).sort()
		expect true := says("Gates: 0 passed, 1 failed") && says("'slower:time>5%' failed for slower")
		expect [1, 2] := [all(".bins .old").length, all(".bins > * > *").length]
		press / v a n i
		expect [["gone"], ["–"]] := [column(1), column(4)]
	END
}

@test "the page has a table of groups, costs per unit and slow calls, and compares groups" {
	profile 'def group(key; times): region(key; times) | .key = .name | .units = 1000;
		.regions = [region("f"; [[10, 5], [100, 2]]) + {by: "size", per: "n", units: 3000,
			groups: [group("128"; [[100, 2]]), group("16"; [[10, 4]]), group("(unreadable)"; [[10, 1]])],
			slowest: [{call: 3, events: {time: 100}, values: {s: "</script><img src=x>"}, stack: ["main"]}]}]' >in.json
	perforate report in.json -q -o page.html
	jq '.regions[0].groups[0].key = "<b>"' in.json >new.json
	perforate compare in.json new.json -q -o change.html
	browse <<-'END'
		open page.html
		run void (cells = n => texts(`.groups .scroll td:nth-child(${n})`))
		expect [["16", "128", "(unreadable)"], ["16.0%", "80.0%", "4.0%"]] := [cells(1), cells(3)]
		expect ["0.0400 ns", "0.200 ns", "0.0100 ns"] := cells(10)
		expect ["100 ns, call 3", "s = </script><img src=x>", "called from main"] := texts(".stories li > *")
		run all(".groups th button").find(it => it.textContent === "max").click()
		run all(".groups tbody tr")[0].click()
		expect ["128", "size = 128"] := [cells(1)[0], texts(".chosen h3")[0]]
		open change.html
		expect ["f", "f[(unreadable)]", "f[128]", "f[16]", "f[<b>]"] := [...new Set(column(1))].sort()
		press / 1 6
		expect true := column(3).includes("0.0400 ns")
	END
}

@test "of 10,000 regions, the page draws few and searches all" {
	profile '.regions = [range(10000) | region("f\(.)"; [[10, 1], [100, 1 + .]])] |
		.tree = [.regions[] | {region: .name, parent: null, calls, events}]' >in.json
	perforate report in.json -q -o page.html
	browse <<-'END'
		open page.html
		expect ["f9999", true] := [column(1)[0], column(1).length < 200]
		expect ["all regions", "10,000 too narrow to draw"] := texts(".frames > *")
		run all("tbody tr").filter(row => row.closest(".scroll")).pop().focus()
		press PageDown
		expect true := document.activeElement.sectionRowIndex > 60
		press / f 1 2 3
		expect [11, "f123"] := [column(1).length, column(1).pop()]
	END
}

@test "the table has a histogram where calls have a shape, in the locale's characters and the terminal's width" {
	# From 100 to 124 ns, buckets allow 13 bins. Of 24 characters, the first bin takes 2, the seventh 1 and the last 1.
	profile '.regions = [region("varied"; [[100, 8], [112, 4], [124, 1]]), region("once"; [[100, 1]]),
		region("few"; [[10, 1], [100, 1]]), region("alike"; [[100, 50]])]' >in.json
	LC_ALL=C.UTF-8 run -0 perforate report in.json
	says 'calls by time: 100 ns |██          ▄          ▁| 124 ns'
	[ "$(grep -c 'calls by' <<<"$output")" = 1 ]
	LC_ALL=C run -0 perforate report in.json
	says '|##          -          _|'
	LC_ALL=C COLUMNS=50 run -0 perforate report in.json
	says '100 ns |#     -    _| 124 ns'
	COLUMNS=30 run -0 perforate report in.json
	omits 'calls by'

	profile '.regions = [range(9) | region("f\(.)"; [[100, 8], [112, 4], [124, 1]])]' >many.json
	LC_ALL=C COLUMNS=80 run -0 perforate report many.json
	[ "$(grep -c '|#    -   _|$' <<<"$output")" = 9 ]
	LC_ALL=C COLUMNS=60 run -0 perforate report many.json
	omits '|'
	omits 'did not fit'
}

@test "the page has a flame graph of instructions, the callers, and the simulated shares" {
	jq '.regions[0].contexts_are_cut = true' "$DATA/profile-simulated-v1.json" >in.json
	perforate report in.json -q -o page.html
	browse <<-'END'
		open page.html
		expect ["all of main", "main", "countdown"] := texts(".detail .frames button")
		expect "countdown: 3,006 instructions, 99.8%, 3,006 of its own" := all(".detail .frames button")[2].title
		expect [true, true, true] := ["Simulated top-down", "called by", "too many calling contexts"].map(text => says(text))
	END
}

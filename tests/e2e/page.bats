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
		expect ["parse"] := texts(".detail h2")
		press End ArrowUp
		expect ["lex"] := texts(".detail h2")
		press Home
		expect ["a note of emit"] := texts(".detail .note")
		press / S e
		expect ["parse", "absent"] := column(1)
		press z
		expect [[], true, true, []] := [column(1), says("0 of 4"), says("Nothing matches “Sez”"), texts(".detail h2")]
		click find("button", "Clear the filter")
		expect [4, ["emit"]] := [column(1).length, texts(".detail h2")]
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
		expect [["<script>"], ["./<img src=x>"], 2, 0] := [[...new Set(column(1))], texts("h1"), all("script").length, all("img").length]
		expect true := texts(".listing")[0].startsWith("<script>: ")
		open bytes.html
		expect ["bad\\xff"] := column(1)
		open saved.html
		expect ["</script><script>alert(1)</script>", "<!--<script>", "@DATA@ \"\\ &amp; \\x1b"] := column(1)
		expect ["<b>note</b>"] := texts(".note")
	END
}

@test "the page draws the top-down bars of a simulated PMU" {
	need_x86 'the simulated CPU'
	need_stubs
	need_machine rdpmc-faults
	# Of 6 * 1,000 slots for each page fault, the frontend has 600 and the backend 3,300. Of 2,100 issued, 1,500 retire.
	SIMULATED_PMU='zen4 0x76=1000 0x1000001a0=600 0x100001ea0=3300 0xc1=1500 0x7aa=2100' PERFORATE=$BUILD/perforate-simulated \
		perforate -q --topdown -r one_step -o page.html "$(program workload)" 10 400 0
	browse <<-'END'
		open page.html
		run void (bars = () => all(".topdown .meter").slice(0, 4).map(it => Math.round(20 * it.firstChild.offsetWidth / it.offsetWidth) * 5))
		expect ["frontend bound", "bad speculation", "backend bound", "retiring"] := texts(".topdown td:first-child").slice(0, 4)
		expect [[10, 10, 55, 25], "backend bound"] := [bars(), texts(".topdown .bad td")[0]]
		size 390 2000
		expect [[10, 10, 55, 25], true] := [bars(), isSeen(find(".topdown td", "bottleneck"))]
	END
}

@test "the address keeps what the reader chose, and the table and the flame graph follow each other" {
	profile 'def node(name; parent; total): {region: name, parent: parent, calls: 1,
			events: {time: {total: total, self: 0}, faults: {total: (110 - total), self: 0}}};
		.events += [{name: "faults", canonical: "page-faults", unit: "count"}] |
		.regions = [region("outer"; [[100, 1]]), region("left"; [[60, 1]]), region("right"; [[20, 1]]), region("a&b=#"; [[5, 1]])] |
		.regions[] |= (.events.faults = {total: (110 - .events.time.total)}) |
		.tree = [node("outer"; null; 100), node("right"; 0; 20), node("left"; 0; 60), node("a&b=#"; 1; 5)]' >in.json
	run -1 perforate report in.json -q --fail-if 'right:faults>50' -o page.html
	browse <<-'END'
		size 1100 1400
		open page.html
		run void (frames = () => all(".frames button").map(it => `${it.textContent} ${it.style.left} ${it.style.width}`))
		expect ["outer 0% 100%", "left 0% 60%", "right 60% 20%", "a&b=# 60% 5%"] := frames().slice(1)
		expect true := all(".reset")[0].disabled
		run all(".frames [tabindex='0']")[0].focus()
		press ArrowDown ArrowDown ArrowRight Enter
		expect ["outer 0% 100%", "right 0% 100%", "a&b=# 0% 25%"] := frames().slice(1)
		expect [true, ["right"], ["right"]] := [says("right: 20 ns total"), texts(".detail h2"), texts(".frames .selected")]
		expect ["outer", "1", "20 ns"] := texts(".callers td")
		press ArrowUp ArrowDown
		expect "right" := document.activeElement.textContent
		press ArrowLeft
		expect ["left", ["outer 0% 100%", "left 0% 100%"]] := [document.activeElement.textContent, frames().slice(1)]
		press Escape
		expect 5 := frames().length
		back
		expect [["left"], 3] := [texts(".detail h2"), frames().length]
		click find("tbody tr", "a&b")
		expect [["a&b=#"], 5] := [texts(".frames .selected"), frames().length]
		click find(".callers .link", "right")
		expect ["right"] := texts("[aria-current] span.name")
		click find(".frames button", "right")
		click all(".reset")[0]
		expect [5, {"region": "right"}] := [frames().length, address()]

		click find("th button", "region")
		run void pick("faults")
		expect [["a&b=#", "right", "left", "outer"], ["faults", "faults"]] := [column(1), all("select").map(it => it.value)]
		click find(".frames button", "a&b")
		click find("th button", "total")
		press / t e r
		expect [["outer"], ["outer"]] := [column(1), texts(".detail h2")]
		reload
		expect [["outer"], "ter", "faults"] := [column(1), all("input")[0].value, all("select")[0].value]
		back
		expect [["outer", "left", "right", "a&b=#"], ["a&b=#"]] := [column(1), texts(".detail h2")]
		expect ["all regions", "outer", "right", "a&b=#"] := texts(".frames button")

		open page.html#filter=left&event=gone&sort=none&zoom=99&region=%
		expect [["left"], 5] := [texts(".detail h2"), all(".frames button").length]
		click all(".gate")[0]
		expect [{"event": "faults", "region": "right"}, ""] := [(({event, region}) => ({event, region}))(address()), all("input")[0].value]
		expect true := isSeen(all("[aria-current]")[0])
	END
}

@test "the page says that a run crashed, and has the notices of the terminal" {
	gcc -O2 -o crash -x c - <<<'__attribute__((noipa)) void one(int *p) { *p = 1; } int main(void) { one(0); }'
	ulimit -c 0
	run -139 perforate -n 2 --ignore-missing-regions -r one -r absent -o live.html ./crash
	says 'run 1 of 2 ended with status 139'
	sed -n 's/^perforate: //p' <<<"$output" | jq -Rsc 'split("\n")[:-1]' >notices.json
	profile '.exit_status = 3 | .trapping_sites = ["0x10@prog: too short"] |
		.regions = [region("walk"; [[410, 1]]) + {calls: 41, inlined_copies: 2}]' >in.json
	perforate report in.json -q -o saved.html
	browse <<-END
		size 390 800
		open live.html
		expect [true, true] := [says("The run crashed: exit status 139 stands for signal 11"), isSeen(all(".failure")[0])]
		expect [] := $(<notices.json).filter(notice => !says(notice))
		size 1100 800
		open saved.html
		expect [] := ["The run failed with exit status 3", "Some probes stop", "2 inlined copies"].filter(text => !says(text))
		expect ["outer mean", "outer mean", "410 ns"] := [...texts("th").filter(title => title.includes("mean")), column(6)[0]]
	END
}

@test "samples are a flame graph and a ranked table" {
	profile '.samples = {method: "perf-event", frequency: 1000, lost: 7, functions: [{name: "main"}, {name: "<script>"},
		{name: "[vdso]", no_spec: true}], stacks: [{frames: [0, 1], count: 600}, {frames: [0, 2], count: 300},
		{frames: [0], count: 100}]}' >in.json
	perforate report in.json -q -o page.html
	jq '.samples.stacks[1].count = 900' in.json >new.json
	perforate compare in.json new.json -q -o change.html
	# 1.96 * sqrt(0.6 * 0.4 / 1000) is 3.0 points.
	browse <<-'END'
		open page.html
		expect ["main 100%", "<script> 60%", "[vdso] 30%"] := all(".frames button").slice(1).map(it => `${it.textContent} ${it.style.width}`)
		expect [["<script>", "[vdso]", "main"], ["60.0%", "30.0%", "100.0%"], "± 3.0"] := [column(1), column(5), column(3)[0]]
		expect true := says("perforate -r '<script>'") && says("7 more samples were lost")
		expect [["<script>"], ["main", "600", "100.0%"]] := [texts(".frames .selected"), texts(".callers td")]
		click find(".frames button", "vdso")
		reload
		expect [["[vdso]"], ["main", "300", "100.0%"], 3] := [texts("[aria-current] span.name"), texts(".callers td"), all(".frames button").length]
		click find(".callers .link", "main")
		expect [["main"], true] := [texts(".frames .selected"), says("No caller")]
		press / v d
		expect true := says("-r cannot name")
		open change.html
		expect ["[vdso]", "self time", "300 ms", "900 ms", "+200.0%"] := texts(".scroll td").slice(0, 5)
		click all(".scroll td")[0]
		expect [["[vdso]"], []] := [texts(".frames .selected"), texts(".detail h2")]
	END
}

@test "a comparison's page has old against new, intervals and gates" {
	local runs='.run_count = 10 | .regions[] |= (.call_runs = [range(10) | 1] |
		.events.time |= (.runs = [.total + range(10) - 4.5]))'
	profile '.regions = [region("slower"; [[100, 1]]), region("gone"; [[50, 1]])] | '"$runs" >old.json
	profile '.regions = [region("slower"; [[200, 1]]), region("added"; [[50, 1]])] | '"$runs" >new.json
	run -1 perforate compare old.json new.json -q --fail-if 'slower:time>5%' -o page.html
	jq '.regions[0].events.time.runs = [90, 95, 100, 105, 197, 197, 200, 210, 220, 230]' new.json >noisy.json
	profile '.regions = [region("walk"; [[410, 1]]) + {calls: 41}, region("idle"; [[5, 1]])] | '"$runs"' |
		.regions[0].call_runs = [range(10) | 41]' >calls.json
	jq '.regions[1] = {name: "idle", status: "never-called", calls: 0, outermost: 0, events: {time: {total: 0}}}' \
		calls.json >fewer.json
	perforate compare calls.json fewer.json -q -o calls.html
	profile '.regions = [region("BM_sort/8"; [[2, 1]]) + {iterations: 5000, units: 1, per: "iterations"}] |
		.regions[0].events.time = {total: 2.25}' >suite.json
	perforate report suite.json -q -o suite.html
	perforate compare old.json noisy.json -q --fail-if 'slower:time>5%' -o noisy.html
	browse <<-'END'
		open calls.html
		expect [true, []] := [column(6).includes("no longer called"), texts(".badge.good")]
		click find(".scroll td", "time/call (recursive too)")
		expect ["10 ns", "outer mean", "410 ns"] := [texts("[aria-current] td")[3], texts(".figures th")[3], texts(".figures td")[3]]
		open suite.html
		expect [["benchmark", "", "iterations", "per iteration", "marks"], ["5,000", "2.25 ns"]] := [texts(".scroll th"), [column(3)[0], column(4)[0]]]
		open noisy.html
		expect [1, 1, 0] := ["h2 .warning", ".gate.warning", "h2 .good"].map(selector => all(selector).length)
		open page.html
		expect ["slower", "time/call", "100 ns", "200 ns", "+100.0%"] := texts(".scroll td").slice(0, 5)
		expect true := /^\[\+9\d\.\d%, \+1[01]\d\.\d%\]$/.test(column(8)[0])
		expect ["new", "same", "vanished", "worse"] := column(6).sort()
		expect true := says("Gates: 0 passed, 1 failed") && says("'slower:time>5%' failed for slower")
		expect [1, 2] := [all(".bins .old").length, all(".bins > * > *").length]
		press / v a n i
		expect [["gone"], ["–"]] := [column(1), column(4)]
		click all(".gate")[0]
		expect {"region": "slower", "row": "time/call"} := address()
		expect [["time, old ", "time, new "], ["100 ns", "200 ns"]] := [texts(".figures td:first-child"), texts(".figures td:last-child")]
		size 390 1000
		expect ["slower", "time/call", "+100.0%", "worse"] := all("[aria-current] td").filter(isSeen).map(cell => cell.textContent)
		expect 390 := document.documentElement.scrollWidth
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
		reload
		expect [{"group-sort": "-max", "group": "128"}, "size = 128"] := [address(), texts(".chosen h3")[0]]
		size 390 800
		expect 390 := document.documentElement.scrollWidth
		size 1100 800
		open change.html
		expect ["f", "f[(unreadable)]", "f[128]", "f[16]", "f[<b>]"] := [...new Set(column(1))].sort()
		press / 1 6
		expect true := column(3).includes("0.0400 ns")
	END
}

@test "of 10,000 regions, the page draws few and searches all; long names differ, and print has all rows" {
	profile 'def sort(type; order): "void std::__introsort_loop<__gnu_cxx::__normal_iterator<\(type)*, std::vector<\(type)> >, long, \(order)>(long, long)";
		.command = [range(500) | "argument"] |
		.regions = [(sort("int"; "less"), sort("int"; "greater"), sort("double"; "less"),
			"std::ostream& geometry::operator<<(std::ostream&, geometry::polygon const&)") | region(.; [[1000, 1]])] +
			[range(200) | region("f\(.)"; [[10, 1]])]' >names.json
	perforate report names.json -q -o names.html
	profile '.regions = [range(10000) | region("f\(.)"; [[10, 1], [100, 1 + .]])] |
		.tree = [.regions[] | {region: .name, parent: null, calls, events}]' >in.json
	perforate report in.json -q -o page.html
	browse <<-'END'
		open page.html
		expect ["f9999", true] := [column(1)[0], column(1).length < 200]
		expect ["all regions", "10,000 too narrow to draw"] := texts(".frames > *")
		click all(".scroll td.name").pop()
		press PageDown
		expect true := document.activeElement.sectionRowIndex > 60
		press / f 1 2 3
		expect [11, "f123"] := [column(1).length, column(1).pop()]
		open page.html#region=f5000
		expect [["f5000"], true, true] := [texts(".detail h2"), isSeen(all("[aria-current] span.name")[0]), column(1).length < 300]
		click find("th button", "region")
		expect [["f5000"], true] := [texts("[aria-current] span.name"), isSeen(all("[aria-current] span.name")[0])]
		expect ["10,000 too narrow to draw"] := texts(".frames .selected")

		size 390 800
		open names.html
		run void (loops = column(1).filter(name => name.includes("introsort")).map(name => name.replace("void std::__introsort_loop", "")))
		expect ["<…double…>(…)", "<…int…greater>(…)", "<…int…less>(…)"] := loops.sort()
		expect true := column(1).includes("std::ostream& geometry::operator<<(…)")
		expect [true, true, 390] := [...[0, 3].map(n => isSeen(all("[aria-current] td")[n])), document.documentElement.scrollWidth]
		run void (onPaper = () => column(1).length)
		print names.pdf
		expect [204, true] := [printed, column(1).length < 204]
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

@test "counted functions, their flame graph, their loops and their listing share one selection" {
	need_x86 'counting by translation'
	gcc -o countdown "$DATA/countdown.S"
	perforate -q --count -r main -o counted.html ./countdown
	jq '.regions[0].contexts_are_cut = true' "$DATA/profile-simulated-v1.json" >in.json
	perforate report in.json -q -o page.html
	browse <<-'END'
		open page.html
		expect ["all of main", "main", "countdown"] := texts(".detail .frames button")
		expect "countdown: 3,006 instructions, 99.8%, 3,006 of its own" := all(".detail .frames button")[2].title
		expect [true, true, true] := ["Simulated top-down", "called by", "too many calling contexts"].map(text => says(text))
		run void pick("sim-cycles")
		expect "sim-cycles" := texts(".functions th[aria-sort]")[0]
		open counted.html
		expect true := texts(".listing .bad").some(line => /1,500 .* dec/.test(line))
		expect [["countdown"], ["main", "3", "3,006"]] := [texts(".frames .selected"), texts(".callers td")]
		click all(".frames button")[1]
		expect [["main"], true] := [texts(".functions [aria-current] span.name"), texts(".listing .selected")[0].startsWith("main (")]
		click find(".loops .link", "countdown")
		expect true := isSeen(all(".listing .selected")[0])
		reload
		expect [["countdown"], true] := [texts(".frames .selected"), /loop, .* 3 entries, mean 500 trips/.test(texts(".listing .selected"))]
		click all(".listing .link")[0]
		expect true := /1,500 .* dec/.test(texts(".listing .selected"))
		size 390 800
		expect 390 := document.documentElement.scrollWidth
	END
}

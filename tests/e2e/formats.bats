#!/usr/bin/env bats
# Each format, for a profile and for a comparison, read back by an independent parser.
load helpers

# shellcheck disable=SC2089,SC2090 # The quotes are part of the name.
export NAME=$'=cmd|"a,b" <i>&amp; `x` *y*\n\t\001\e[31m é'

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	need python3
	jq -n --arg name "$NAME" '{format: "perforate-profile", version: 1, regions: [
		{name: $name, status: "measured", calls: 2, outermost: 2, events: {
			time: {total: 3000000, runs: [2000000, 3000000, 5000000]}, "page-faults": {total: 10, runs: [10, 10, 10]}}},
		{name: "absent", status: "not-found", events: {}}]}' >old.json
	jq '.regions[0].events["page-faults"] = {total: 15, runs: [15, 15, 15]}' old.json >new.json
}

# Runs a check written in Python on the text on stdin.
check() {
	python3 -c "import csv, io, json, os, re, sys, xml.etree.ElementTree as xml
name = os.environ['NAME']; text = sys.stdin.buffer.read().decode()
$1"
}

@test "JSON keeps a name as it is" {
	perforate report old.json --format json | check 'assert json.loads(text)["regions"][0]["name"] == name'
	perforate compare old.json new.json --format json | check 'assert json.loads(text)["regions"][0]["name"] == name'
}

@test "CSV follows RFC 4180, and no cell is a formula" {
	read_rows='rows = list(csv.DictReader(io.StringIO(text, newline=""), strict=True))
assert text.endswith("\r\n") and all(None not in row and None not in row.values() for row in rows)
assert rows[0]["region"] == "'"'"'" + name'
	perforate report old.json --csv | check "$read_rows
assert (rows[0]['total'], rows[0]['mean'], rows[2]['total']) == ('3000000', '1500000', '')"
	perforate compare old.json new.json --csv | check "$read_rows
assert (rows[0]['event'], rows[0]['change'], rows[0]['verdict']) == ('page-faults', '0.5', 'worse')"
}

@test "Markdown keeps its columns, and has no markup from a name" {
	for command in 'report old.json' 'compare old.json new.json'; do
		read -ra words <<<"$command"
		perforate "${words[@]}" --format markdown | check 'import html
rows = [line.split("|") for line in text.splitlines() if line.startswith("|")]
assert len(rows) >= 4 and len({len(row) for row in rows}) == 1
assert not re.search("[<`\x01\x1b]|[*]y", text) and html.unescape(rows[2][1]).startswith(" " + name.split("\n")[0])'
	done
}

@test "JUnit XML has a failure for each failed gate" {
	run -1 perforate compare old.json new.json --fail-if 'page-faults>2%' --fail-if '=*:calls>0%' -o out.xml
	check 'suite = xml.fromstring(text).find("testsuite")
failures = suite.findall("testcase/failure")
assert len(failures) == int(suite.get("failures")) == 2 and len(suite) == int(suite.get("tests"))
assert "+50.0%" in failures[0].get("message") and suite[0].get("name").startswith(name.split("\n")[0])' <out.xml
	perforate report old.json --format junit | check 'assert [float(case.get("time")) for case in xml.fromstring(text).iter("testcase")] == [0.003, 0]'
}

@test "benchstat's text has a line for each run" {
	perforate report old.json --format benchstat | check 'from urllib.parse import unquote
lines = [line.split() for line in text.splitlines()]
assert [line[1:] for line in lines] == [["2", time, "ns/op", "5", "page-faults/op"] for time in ("1000000", "1500000", "2500000")]
assert unquote(lines[0][0]) == "BenchmarkRegion/" + name'
	perforate compare old.json new.json --format benchstat >compared
	[ "$(cut -d/ -f1 compared | uniq | xargs)" = 'side: old BenchmarkRegion side: new BenchmarkRegion' ]
}

@test "Bencher's and github-action-benchmark's JSON" {
	perforate report old.json --format bencher |
		check 'assert list(json.loads(text)) == [name]
assert json.loads(text)[name]["time"] == {"value": 3000000, "lower_value": 2000000, "upper_value": 5000000}'
	perforate compare old.json new.json --format github-action-benchmark |
		check 'entry = json.loads(text)[1]
assert sorted(entry) == ["extra", "name", "range", "unit", "value"] and (entry["name"], entry["value"]) == (name + " page-faults", 15)'
}

@test "a table does not send a name's control characters to the terminal" {
	{ perforate report old.json && perforate compare old.json new.json; } | check 'assert "=cmd" in text and not re.search("[\x01\x1b\t]", text)'
}

#!/usr/bin/env bash
# Lists the flags, JSON keys and CSV columns of a perforate, a line each.
# Usage: interface.sh PERFORATE BASIC, where BASIC is testdata/basic.c, built with -g. It writes to the current folder.
set -euo pipefail

perforate=$1 basic=$2
saved=$(dirname "$0")/../../testdata/profiles/released

keys() {
	jq -r --arg kind "$1" 'paths | select(last | type == "string") | "key \($kind) \(map(if type == "number" then "[]" else ".\(.)" end) | join(""))"'
}

# With their places, as scripts take columns by number too.
columns() {
	tr -d '\r' | awk -F, -v kind="$1" 'NR == 1 { for (i = 1; i <= NF; i++) print "column", kind, i, $i }'
}

{
	for command in run hot report compare annotate functions events doctor; do
		words=("$command")
		[ $command != run ] || words=()
		"$perforate" "${words[@]}" --help=all |
			sed -nE "s/^  (-[a-zA-Z]|  ) (--[a-z-]+)( [A-Z]|\[)?.*/flag $command \1 \2 \3/p" |
			sed -E 's/ +/ /g; s/ [A-Z]$/ VALUE/; s/ \[?$//'
	done
	"$perforate" -q -e page-faults -r work --per-thread -n 2 -o run.json "$basic" >/dev/null
	keys run <run.json
	"$perforate" -q -e page-faults -r work --each -o each.csv "$basic" >/dev/null
	columns each <each.csv
	"$perforate" functions --csv "$basic" | columns functions
	for name in plain repeated counted sampled merged; do
		"$perforate" report "$saved/$name.json" -o - | keys "$name"
		"$perforate" report "$saved/$name.json" --csv | columns "$name"
	done
	for name in repeated counted; do
		sides=("$saved/$name.json" "$saved/$name.json" --fail-if 'calls>1%')
		"$perforate" compare "${sides[@]}" -o - | keys "compared-$name"
		"$perforate" compare "${sides[@]}" --csv | columns "compared-$name"
	done
} | LC_ALL=C sort -u

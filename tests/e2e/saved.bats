#!/usr/bin/env bats
# Profiles that perforate 0.1.0 saved, in format version 1. Never write these files again with a later perforate.
load helpers

SAVED=$DATA/profiles/v1

@test "every value of a saved profile is there when it is written again" {
	for file in "$SAVED"/*.json "$DATA"/profiles/released/*.json; do
		perforate report "$file" -o - >again.json
		# shellcheck disable=SC2016 # The variables are jq's.
		run -0 jq -c --slurpfile again again.json \
			'. as $old | [paths(type != "object" and type != "array") as $path |
				$path | select(($old | getpath($path)) != ($again[0] | getpath($path)))]' "$file"
		[ "$output" = '[]' ] || fail "$file has lost or changed: $output"
	done
}

# The figures are those that basic.c and countdown.S state.
@test "saved profiles can be shown, annotated, merged and compared" {
	run -0 perforate report "$SAVED/plain.json"
	says work '3 calls' 'never called'
	run -0 perforate annotate "$SAVED/counted.json"
	says '3,006 instructions in 3 calls' '500 trips'
	run -0 perforate report "$SAVED/sampled.json" --format folded
	says 'main;thirds;heavy '
	perforate report "$SAVED/merged.json" "$SAVED/plain.json" -o - >out.json
	holds '.ranks == 3 and faults("work").total == 3 * 60'
	run -0 perforate compare --fail-if 'work:page-faults>0%' "$SAVED/repeated.json" "$SAVED/plain.json"
	run -1 perforate compare --fail-if 'instructions>1%' "$SAVED/counted.json" "$SAVED/huge-counts.json"
}

@test "UTF-16 without a byte-order mark, or with half a character, is refused with the cause" {
	iconv -f UTF-8 -t UTF-16LE "$SAVED/plain.json" >unmarked.json
	run -125 perforate report unmarked.json
	says unmarked.json 'byte-order mark'
	{ printf '\377\376' && cat unmarked.json && printf '\0\334'; } >broken.json
	run -125 perforate report broken.json
	says broken.json 'not valid UTF-16'
}

@test "a profile that needs more memory than there is ends with a message" {
	need_unsanitized 'a sanitizer needs more address space than this allows'
	jq -c '.later = [range(1000000) | {}]' "$SAVED/plain.json" >wide.json
	ulimit -v 100000
	run -125 perforate report wide.json
	says wide.json 'does not fit in memory' 'fewer regions'
}

@test "names in wide and combining characters keep a table's columns in line" {
	# Each name takes four columns. Thai and Hebrew put their vowels on the consonants.
	jq '.regions |= [.[0] as $region | ("abcd", "解析", "⌚⌚", "กิกิกิกิ", "שָלוֹם", (range(20) | "f\(100 + .)")) as $name |
		$region | .name = $name] | del(.tree)' "$SAVED/repeated.json" >names.json
	perforate report -V names.json >table
	rest=$(sed -n 's/^abcd//p' table)
	[ -n "$rest" ]
	for name in 解析 ⌚⌚ กิกิกิกิ שָלוֹם; do
		grep -qxF "$name$rest" table || fail "$name is out of line:" "$(cat table)"
	done
}

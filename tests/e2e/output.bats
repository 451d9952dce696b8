#!/usr/bin/env bats
# Tables, rows and saved profiles.
load helpers

@test "the table goes to stderr, and has each figure with its unit" {
	need_counters
	perforate -e page-faults,task-clock -r one_step "$(program workload)" 3 7 0 20000 >stdout 2>table
	[ ! -s stdout ]
	grep -E '^one_step \(workload.c:[0-9]+\): 3 calls$' table
	grep -E 'total +self +mean +p50 +p99 +max$' table
	grep -E '^  page-faults +21 +21 +7 +7 +7 +7$' table
	grep -E '^  time( +~?[0-9.]+ m?s){6}$' table
	grep -E 'off CPU [0-9.]+ m?s \([0-9]+%\): ~?[0-9.]+ m?s blocked, ~?[0-9.]+ [mun]?s preempted; slowest was call [123]' table
}

@test "the slowest call is named" {
	printf '#include <unistd.h>\nvoid nap(int t) { usleep(t); }\nint main(void) { nap(1); nap(1); nap(500000); nap(1); }' >nap.c
	gcc -o nap nap.c
	perforate -q -r nap -o out.json ./nap
	holds 'r("nap") | .slowest_call == 3 and .events.time.max >= 490e6'
}

@test "a region that the probes dwarf gets a warning and a mark" {
	run -0 perforate -r one_step -o out.json "$(program workload)" 500 0 0
	says 'warning: the probes cost over a tenth'
	holds 'r("one_step").events.time.marks == ["approximate"]'
}

@test "tables fit the terminal, and have colour only on one without NO_COLOR" {
	long=a_label_that_is_much_longer_than_any_column_of_the_table_could_ever_hold
	for columns in 80 60; do
		COLUMNS=$columns perforate -e +page-faults -r "$long=work" -r '*@basic' "$(program basic)" 2>&1 | grep -v ^perforate: >rows
		COLUMNS=$columns perforate --per-thread -r "$long=work" "$(program basic)" 2>&1 | grep -v ^perforate: >blocks
		grep -q ^outer rows
		grep -q '3 calls' blocks
		[ "$columns" != 80 ] || [ "$(wc -L <rows)" -le 80 ]
		[ "$(wc -L <blocks)" -le $columns ]
	done
	run -1 grep $'\e' rows blocks
	TERM=xterm script -qec "$PERFORATE -r work $(program basic)" /dev/null | grep $'\e\[1mwork'
	TERM=xterm NO_COLOR=1 script -qec "$PERFORATE -r work $(program basic)" /dev/null >plain
	grep -q work plain
	run -1 grep $'\e' plain
}

@test "--each gives a row per call as it ends, and --skip drops the first" {
	need_counters
	run -0 perforate -q -e page-faults --each -r work -r outer "$(program basic)"
	[ "$(awk '/work|outer/ { print $1, $(NF - 1), $NF }' <<<"$output" | xargs)" = '1 10 work 2 20 work 3 30 work 1 65 outer' ]
	perforate -q -e page-faults --each --skip 1 -r work -o calls.csv -o out.json "$(program basic)"
	[ "$(cut -d, -f1,2,9 calls.csv | tr -d '\r' | xargs)" = 'region,call,page-faults work,2,20 work,3,30' ]
	counted work 2 50
	holds 'r("work").skipped == 1'
}

@test "--csv goes to stdout, with plain numbers" {
	need_counters
	perforate -q --csv -e page-faults -r one_step "$(program workload)" 2 1500 0 >out.csv
	grep -Fx $'one_step,measured,,2,2,0,0,0,page-faults,count,3000,3000,1500,1500,1500,1500,1500,\r' out.csv
}

@test "regions are sorted as asked" {
	order() {
		perforate -e page-faults -r descend -r work -r outer "$@" "$(program basic)" 2>&1 | awk '/^[a-z].* calls?(,|$)/ { print $1 }' | xargs
	}
	need_counters
	prints 'descend work outer' order --no-sort
	prints 'outer work descend' order --sort-key page-faults
	prints 'outer work descend' order -s --sort-key calls --reverse-sort
	prints 'descend outer work' order --sort-key name
}

@test "report shows a saved profile as the run did" {
	perforate -e time --per-thread -r work -r idle -o out.json "$(program basic)" 2>live
	grep -q '3 calls' live
	perforate report out.json | diff live -
	perforate report out.json --format json | diff out.json -
}

@test "a profile of format version 1 opens whole" {
	perforate report "$DATA/profile-v1.json" -o - >again.json
	# paths(scalars) would leave out what is false or null.
	jq -e --slurpfile again again.json '. as $old | [paths(scalars | true)] | all(. as $path | ($old | getpath($path)) == ($again[0] | getpath($path)))' \
		"$DATA/profile-v1.json"
}

@test "profiles follow the schema, and the schema is not lax" {
	need_jsonschema
	validate() {
		/usr/bin/python3 -W ignore -m jsonschema -i "$1" "$2"
	}
	perforate -q --per-thread -n 2 -r work -r 'id*@basic' -r absent --ignore-missing-regions -o run.json "$(program basic)"
	perforate report run.json run.json -o merged.json -q
	# Every key that perforate writes must be described.
	jq 'walk(if type == "object" and has("properties") then .additionalProperties = false else . end)' \
		"$ROOT/docs/profile.schema.json" >strict.json
	for profile in run.json merged.json "$DATA/profile-v1.json"; do
		validate "$profile" strict.json
	done
	jq '.regions[0].status = "fine"' run.json >wrong.json
	run -1 validate wrong.json "$ROOT/docs/profile.schema.json"
}

@test "a profile reads the same after an editor, jq or Windows" {
	sample=$DATA/profile-v1.json
	perforate report "$sample" >expected
	grep -q calls expected
	{ printf '\357\273\277' && sed 's/$/\r/' "$sample"; } >bom.json
	iconv -t UTF-16 "$sample" >utf16.json
	iconv -f UTF-8 -t UTF-16BE bom.json >utf16be.json
	jq -S --tab '.later = {a: [1]} | .regions[0].later = null' "$sample" >sorted.json
	sed -E 's/"calls": ([0-9]+)/"calls": \1.0e0/' "$sample" >exponent.json
	for variant in *.json; do
		perforate report "$variant" | diff expected -
	done
}

@test "an empty, cut, foreign, damaged or newer profile is named, with the cause" {
	sample=$DATA/profile-v1.json
	: >empty.json
	head -c 2000 "$sample" >cut.json
	echo '{"benchmarks": []}' >foreign.json
	jq '.version = 2' "$sample" >newer.json
	jq '.regions[0].calls = "many"' "$sample" >damaged.json
	for case in 'empty:is empty' 'cut:cut short' 'foreign:not a perforate profile' 'newer:upgrade' 'damaged:"calls"' 'absent:No such file'; do
		run -125 perforate report "${case%%:*}.json"
		says "${case%%:*}.json" "${case#*:}"
	done
}

@test "a failed or killed run leaves the old file as it was" {
	echo baseline >out.json
	run -125 perforate -r wrok -o out.json "$(program basic)"
	says "no function 'wrok'"
	# shellcheck disable=SC2016 # The inner shell's parent is perforate.
	run -137 "$PERFORATE" -o out.json sh -c 'kill -KILL $PPID'
	[ "$(cat out.json)" = baseline ]
	[ "$(ls -A)" = out.json ]
}

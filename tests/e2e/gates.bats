#!/usr/bin/env bats
# Limits that cannot match, metrics, baselines, and figures that must agree with each other.
load helpers

# timed TIME...: a profile whose region f took these times in its runs.
timed() {
	jq -n '{format: "perforate-profile", version: 1, regions: [{name: "f", status: "measured", calls: 1, outermost: 1,
		events: {time: {total: $ARGS.positional[0], runs: $ARGS.positional}}}]}' --jsonargs "$@"
}

# faulted CALLS OUTERMOST FAULTS
faulted() {
	jq -n '$ARGS.positional as [$calls, $outermost, $faults] | {format: "perforate-profile", version: 1, regions: [{name: "f",
		status: (if $calls > 0 then "measured" else "never-called" end), calls: $calls, outermost: $outermost,
		events: {time: {total: $calls}, "page-faults": {total: $faults}}}]}' --jsonargs "$@"
}

# Each call of one_step touches so many pages.
steps() {
	perforate -e page-faults -r one_step "${@:3}" "$(program workload)" "$1" "$2" 0
}

@test "a limit that can match nothing is status 125, before the run" {
	for case in "tiem>1:did you mean 'time'" 'time/p77>1:/p99' "mian:calls>1:did you mean 'main'" 'main[1]:calls>1:--by' \
		'sim-cycles>1:--simulate'; do
		run -125 perforate -r main --prepare 'touch ran' --fail-if "${case%:*}" "$(program basic)"
		says 'can match nothing' "${case##*:}"
	done
	[ ! -e ran ]
	timed 1 >a.json
	for limit in 'cycles>1%' 'g:calls>1%' 'time/unit>1%'; do
		run -125 perforate compare a.json a.json --fail-if "$limit"
		says 'can match nothing'
	done
}

@test "a limit takes a metric" {
	need_counters
	metric=(--metric 'each=page-faults/calls')
	run -0 steps 4 10 "${metric[@]}" --fail-if 'each>10' -o old.json
	run -1 steps 2 11 "${metric[@]}" --fail-if 'one_step:each>10'
	says 'each is 11'
	run -1 steps 2 11 "${metric[@]}" --baseline old.json --fail-if 'each>5%'
	says 'each went from 10 to 11, +10.0%'
	run -125 steps 2 11 "${metric[@]}" --fail-if 'each/call>10'
	run -125 steps 2 11 --metric 'each=time/calls' --fail-if 'each>10'
	says 'could never fail'
}

@test "a baseline is renewed only by a run that passes" {
	need_counters
	steps 4 10 -q -o base.json
	run -1 steps 4 12 --baseline base.json -o base.json --fail-if 'page-faults>5%'
	says 'went from 40 to 48' base.failed.json
	holds 'faults("one_step").total == 40' base.json
	holds 'faults("one_step").total == 48' base.failed.json
	run -0 steps 4 9 --baseline base.json -o base.json -o out.json --fail-if 'page-faults>5%'
	holds 'faults("one_step").total == 36' base.json
	holds '.format == "perforate-comparison"'
	run -125 steps 4 9 --baseline absent.json --prepare 'touch ran'
	run -125 steps 4 9 --baseline base.json -e minor-faults --fail-if 'minor-faults>1%' --prepare 'touch ran'
	[ ! -e ran ]
}

@test "a failed run does not replace a good profile" {
	perforate -q -r work -o run.json "$(program basic)"
	cp run.json good.json
	run -9 perforate -q -r work -o run.json "$(program basic)" 9
	says 'run.json is kept'
	cmp run.json good.json
	holds '.exit_status == 9' run.failed.json
	run -8 perforate -q -r work -o run.failed.json "$(program basic)" 8
	holds '.exit_status == 8' run.failed.json
}

@test "the manual's script lets git bisect find the commit" {
	need git
	need_x86 --count
	# shellcheck disable=SC2016 # These are the backquotes of Markdown.
	sed -n '/^## Finding the commit/,/^## /p' "$ROOT/docs/compare.md" | sed -n '/^```sh/,/^```$/p' | grep -v '^```' >recipe
	mkdir bin project
	ln -s "$PERFORATE" bin/perforate
	cd project
	export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@example.org}
	git init -q
	printf 'prog: prog.c\n\tgcc -o prog prog.c\n' >Makefile
	for steps in 1000 1001 1200 1201; do
		echo "void parse(void) { for (int i = 0; i < $steps; i++); } int main(void) { parse(); }" >prog.c
		git add .
		git commit -qm "$steps steps"
	done
	git tag v1.0 HEAD~3
	PATH=$PWD/../bin:$PATH run -0 bash -e ../recipe
	says "$(git rev-parse ':/1200 steps') is the first bad commit"
}

@test "a change is that between the figures beside it" {
	# The median falls from 20 to 19, though most pairs of runs rise.
	timed 10 10 10 20 21 21 21 >old.json
	timed 18 18 18 19 40 40 40 >new.json
	run -0 perforate compare old.json new.json -o out.json
	holds '.regions[0].rows[] | select(.event == "time") | (.change | between(-0.0501; -0.0499)) and .low <= .change'
	run -0 perforate compare old.json new.json
	says '20 ns  19 ns   -5.0%  inconclusive: try -n '
}

@test "no change is infinite or below -100%, and none is better for nothing" {
	timed 0 0 1 1 90 90 90 90 90 >wide.json
	timed 0 1 1 1 1 90 90 90 90 >low.json
	perforate compare low.json wide.json -q -o out.json
	holds '.regions[0].rows[] | select(.event == "time") | .low == -1'
	faulted 1 1 0 >none.json
	faulted 1 1 1000000000 >many.json
	faulted 1 1 999999999 >fewer.json
	faulted 0 0 0 >idle.json
	for format in table markdown; do
		run -0 perforate compare --format $format none.json many.json
		says ' new '
		omits 'inf%'
		run -0 perforate compare --format $format many.json fewer.json
		omits better
		omits -0.000%
		run -0 perforate compare --format $format many.json idle.json
		says 'no longer called'
		omits better
	done
}

@test "a recursive function's two means are told apart" {
	faulted 40 2 80 >deep.json
	run -0 perforate report deep.json
	says 'outer mean' '2 outermost' 'are of the outermost calls' 'divides by every call'
	run -0 perforate compare deep.json deep.json
	has_lines 'page-faults/call (recursive too) 2 2 0.0% same*'
}

@test "a gate that passed only for noise says so" {
	timed 10 10 11 12 40 >old.json
	timed 9 20 22 30 41 >new.json
	run -0 perforate compare -q old.json new.json --fail-if 'time>2%' -o out.json -o out.md
	says 'passed only for being too noisy to tell for f' +100.0%
	holds '.gates[0] | .doubtful and .outcome == "passed"'
	grep 'too noisy to tell for f' out.md
}

@test "sampled profiles are compared by function, with the sampling error" {
	for side in old:400:100 new:800:105; do
		IFS=: read -r name heavy light <<<"$side"
		jq --argjson heavy "$heavy" --argjson light "$light" '.samples |= (.frequency = 1000 | .count = $heavy + $light |
			.functions = [{name: "heavy"}, {name: "light"}] |
			.stacks = [{frames: [0], count: $heavy}, {frames: [1], count: $light}])' \
			"$DATA/profiles/released/sampled.json" >"$name.json"
	done
	run -0 perforate compare old.json new.json -o out.json -o out.md -o out.html
	says 'heavy      400 ms  800 ms  +100.0%  worse' 'light      100 ms  105 ms    +5.0%  inconclusive' 'sampling error'
	# The logarithm of the ratio has a deviation of sqrt(1/400 + 1/800), and two rows need 2.24 of those.
	holds '.sampled_functions[0].rows[0] | (.low | between(0.73; 0.76)) and (.high | between(1.28; 1.31))'
	grep -F '| heavy | self time | 400 ms | 800 ms |' out.md
	grep -F '"name":"heavy","absence":null,"rows":[["self time"' out.html
}

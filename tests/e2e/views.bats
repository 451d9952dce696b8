#!/usr/bin/env bats
# --tree, --timeline and the status line.
load helpers

# The tree as [path, calls, total, self] for one event.
paths() {
	echo "(.tree as \$t | def path(n): (if n.parent then path(\$t[n.parent]) + \"/\" else \"\" end) + n.region;
		[.tree[] | [path(.), .calls, .events[\"$1\"].total, .events[\"$1\"].self]] | sort)"
}

@test "the tree has each region under its callers, live, saved, merged and repeated" {
	need_x86 'counting by translation'
	gcc -o nested "$DATA/nested.S"
	regions=(-r outer -r spin -r hand_over -r descend)
	expected='[["outer", 10, 1200, 160], ["outer/descend", 40, 180, 180], ["outer/hand_over", 10, 440, 20],
		["outer/hand_over/spin", 10, 420, 420], ["outer/spin", 10, 420, 420]]'
	perforate -q --count -n 3 "${regions[@]}" -o out.json ./nested
	holds "$(paths instructions) == $expected"
	LC_ALL=C run -0 perforate report --tree out.json
	grep -E '^outer +10 +1,200 +160 +100' <<<"$output"
	# shellcheck disable=SC2016
	grep -E '^\|  `- spin +10 +420 +420 +35' <<<"$output"
	perforate report out.json out.json -o twice.json
	holds "$(paths instructions) == ($expected | map([.[0]] + (.[1:] | map(2 * .))))" twice.json
	jq '.tree[0].parent = 3' out.json >loop.json
	run -125 perforate report loop.json
	says damaged parent
}

@test "the tree has the calls that are accounted for in bulk, and leaves out skipped ones" {
	measure -r all_steps -r one_step "$(program workload)" 50000 0 0
	holds "$(paths page-faults) | map(.[:2]) == [[\"all_steps\", 1], [\"all_steps/one_step\", 50000]]"
	measure --skip 2 -r one_step "$(program workload)" 5 3 0
	holds "$(paths page-faults) == [[\"one_step\", 3, 9, 9]]"
}

@test "the timeline has every call, inside its caller, with its counts" {
	measure --timeline line.json -r all_steps -r one_step "$(program workload)" 4000 2 0
	# shellcheck disable=SC2016
	holds '.traceEvents | (.[] | select(.name == "all_steps")) as $outer | map(select(.name == "one_step")) |
		length == 4000 and ([.[].args["page-faults"]] | unique) == [2] and
		all(.ph == "X" and .tid > 0 and .tid == $outer.tid and .ts >= 0 and .dur >= 0 and
			.ts >= $outer.ts and .ts + .dur <= $outer.ts + $outer.dur + 0.002) and
		([.[:-1], .[1:]] | transpose | all(.[0].ts + .[0].dur <= .[1].ts + 0.002))' line.json
	measure --timeline line.json -r '*@flow' "$(program flow)" coroutines
	# shellcheck disable=SC2016
	holds '[.traceEvents[].ph] | (map(select(. == "b")) | length) as $n | $n > 0 and $n == (map(select(. == "e")) | length)' line.json
}

@test "a timeline stays within its limit, keeps long calls, and says what it left out" {
	run -0 perforate --timeline line.json --timeline-limit 1 -r all_steps -r one_step "$(program workload)" 100000 0 100
	says 'limit of 1 MB' --timeline-limit
	[ "$(stat -c %s line.json)" -le 1000000 ]
	holds '.otherData.calls + .otherData.left_out == 100001 and (.traceEvents | any(.name == "all_steps"))' line.json
	run -125 perforate --timeline missing/line.json touch ran
	says missing/line.json
	[ ! -e ran ]
}

@test "the status line shows during a long run, leaves the program's output whole, and goes away" {
	need tmux
	screen() { tmux -S socket capture-pane -p -S -; }
	shows() { screen | grep "$1" >/dev/null; }
	# shellcheck disable=SC2016
	echo 'seq 30; printf half; while [ ! -e go ]; do sleep 0.05; done; echo way; seq 31 60' >talk.sh
	tmux -S socket -f /dev/null new-session -d -x 80 -y 12 "'$PERFORATE' -r nanosleep sh talk.sh; echo over; exec sleep 60" 3>&-
	eventually shows 'so far; most time in nanosleep'
	screen | tail -n 1 | grep 'so far'
	touch go
	eventually shows '^over'
	screen >seen
	tmux -S socket kill-server
	grep -xE '[0-9]+|halfway' seen | diff - <(seq 30 && echo halfway && seq 31 60)
	run -1 grep 'so far' seen
}

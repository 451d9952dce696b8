#!/usr/bin/env bats
# Groups, units, the slowest calls and the division of time off the CPU. testdata/slow_calls.c gives the right values.
# shellcheck disable=SC2016 # These are jq's variables.
load helpers

# groups_are REGION JSON: the calls of each key.
groups_are() {
	holds "r(\"$1\").groups | map({ (.key): .calls }) | add == $2"
}

adds_up() {
	holds "r(\"$1\")"' | . as $region | ([.groups[].calls] | add) == .outermost and all(.events | keys[]; . as $event |
		all("total", "self"; . as $figure | ([$region.groups[].events[$event][$figure]] | add) == $region.events[$event][$figure]))'
}

@test "groups gather the calls of all threads and children, and add up to the region" {
	measure -r work --by arg0 --per arg0 "$(program slow_calls)" groups
	groups_are work '{ "0": 400, "1": 4, "4": 40 }'
	holds 'r("work") | .units == 164 and all(.groups[]; (.key | tonumber) as $pages | .units == .calls * $pages and
		(.events["page-faults"] | .min == $pages and .p99 == $pages))'
	adds_up work
	measure -r work --by retval "$(program slow_calls)" groups
	groups_are work '{ "0": 440, "1": 4 }'
}

@test "a caller's calls from several places are one group" {
	measure -r work --by caller "$(program slow_calls)" groups
	groups_are work '{ "serve": 44, "idle": 400 }'
	adds_up work
}

@test "only outermost calls are grouped, and skipped ones are not" {
	measure -r descend -r work --by descend:arg0 --per descend:arg0 "$(program slow_calls)" recursion
	groups_are descend '{ "2": 1, "4": 2 }'
	holds '(r("descend") | .calls == 13 and .units == 10 and (.groups[] | select(.key == "4").events["page-faults"] |
		.total == 30 and .self == 10)) and r("work").groups == null'
	measure -r descend --skip 1 --by arg0 --slowest 5 "$(program slow_calls)" recursion
	groups_are descend '{ "4": 2 }'
	holds 'r("descend").slowest | map(.call) | sort == [2, 3]'
}

@test "the first 1,000 keys have all their calls, and the others are summed" {
	local keys=300000
	[ "${ENGINE:-patch}" = patch ] && machine_has stubs || keys=1100
	KEYS=$keys measure -r echo --by arg0 "$(program slow_calls)" keys
	holds 'r("echo").groups | map(select(.key != "(others)")) | length == 1000 and all(.calls == 4)'
	holds "r(\"echo\").groups[] | select(.key == \"(others)\").calls == 4 * ($keys - 1000)"
	adds_up echo
}

@test "the slowest calls have their values, their callers and what ran inside" {
	measure -r handle -r parse -r lex --slowest 2 --show arg0 --show retval "$(program slow_calls)" requests
	holds 'r("handle").slowest | map([.call, .values.arg0, .values.retval]) == [[30, "30", "-30"], [70, "70", "-70"]]'
	holds 'r("handle").slowest | map(.inside | map([.name, .calls])) == [[["parse", 40], ["lex", 120]], [["parse", 2], ["lex", 6]]]'
	holds 'r("handle") | .slowest[0].events.time == .events.time.max and (.slowest | .[0].start + .[0].events.time < .[1].start and
		(.[0] | .inside[0].time > 3e8 and .inside[0].time <= .events.time))'
	holds 'r("parse").slowest[].stack == ["handle", "dispatch", "event_loop", "requests", "main"]'
	run -0 perforate report out.json
	says "dispatch (slow_calls.c:$(line_of slow_calls.c dispatches))" "event_loop (slow_calls.c:$(line_of slow_calls.c loops))"
}

@test "an inlined copy is called by the function that it lies in" {
	measure -r dispatch --slowest 1 --by caller "$(program slow_calls)" requests
	holds 'r("dispatch") | .slowest[0].stack == ["event_loop", "requests", "main"] and (.groups | map(.key)) == ["event_loop"]'
}

@test "a call that does not return has no result, and a gap where its callers are gone" {
	measure -r give_up -r parse --slowest 2 --show retval --by arg0 "$(program slow_calls)" endings
	holds 'r("give_up").slowest | sort_by(.call) | map(.stack) == [["middle", "...", "endings", "main"], ["middle", "endings", "main"]]
		and all(.values.retval == "(unreadable)" and (.inside | map([.name, .calls])) == [["parse", 1]])'
	groups_are give_up '{ "0": 1, "1": 1 }'
	adds_up give_up
}

@test "a coroutine's call has only what ran on its own stack inside it" {
	measure -r step -r lex --slowest 2 --show arg0 "$(program slow_calls)" coroutines
	holds 'r("step").slowest | map([.values.arg0, .inside[0].calls, .stack[0]]) | sort == [["0", 1, "run_task"], ["1", 2, "run_task"]]'
}

@test "wild pointers harm nothing, whether faults are blocked, ignored or handled" {
	prints unharmed measure -r greet --by 'str(arg0)' "$(program slow_calls)" pointers
	groups_are greet '{ "(unreadable)": 35, "end": 7, "world": 7 }'
	measure -r greet --by 'str(arg0)' "$(program slow_calls)" shared-handler
	groups_are greet '{ "(unreadable)": 500, "world": 500 }'
}

@test "sleeping is blocked, and waiting for a busy CPU is preempted" {
	need_counters
	perforate -q --engine="${ENGINE:-patch}" -r nap -r spin --slowest 2 --show arg0 -o out.json "$(program slow_calls)" waits
	holds '.regions[] | .blocked + .preempted == .off_cpu'
	holds 'r("nap").slowest[] | select(.values.arg0 == "2").blocked > 9e7'
	holds 'r("spin") | .preempted > 1e7 and .blocked < .preempted / 2 and .slowest[0].preempted == .preempted'
}

@test "groups of counted calls have exact instructions" {
	need_x86 --count
	perforate -q --count -r descend --by arg0 --slowest 1 -o out.json "$(program slow_calls)" recursion
	groups_are descend '{ "2": 1, "4": 2 }'
	holds 'r("descend") | .slowest[0].stack == ["recursion", "main"] and ([.groups[].events.instructions.total] | add) ==
		.events.instructions.total and all(.groups[].events.instructions; .min == .max and .marks == [])'
}

@test "counting reads values in registers, and callers, with no stop" {
	need_x86 --count
	need_stubs
	local value
	for value in 'log2(arg0)' 'log2(retval)' caller; do
		KEYS=8192 perforate -q --count -r echo --by "$value" --per arg0 -o out.json "$(program slow_calls)" keys
		holds 'r("echo") | .units == 2 * 8191 * 8192 and .trapped_crossings < 1000'
		[ "$value" = caller ] || holds 'all(r("echo").groups[]; .calls == 4 * ([1, (.key | tonumber)] | max))'
	done
	groups_are echo '{ "echo_keys": 32768 }'
}

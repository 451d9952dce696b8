#!/usr/bin/env bats
# Attaching to several processes. In a round, the master makes 10 calls, its children 20 and 30, and its grandchild 40.
# shellcheck disable=SC2030,SC2031 # teardown runs in the same shell as its test.
load helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	need_machine attach
	mkfifo control
	"$(program prefork)" <control >said 3>&- &
	exec 8>control
	eventually grep -q . said
	read -r MASTER FIRST SECOND <said
}

teardown() {
	exec 8>&-
	[ -z "${ATTACHED:-}" ] || kill -TERM "$ATTACHED" 2>/dev/null || true
}

has_probes() {
	grep -q 'r-xp 00000000 00:00 0 *$' "/proc/$1/maps"
}

is_waiting() {
	[ "$(ps -o state= -p "$1")" = S ]
}

# attach LAST OPTION...: returns once the process LAST, which is attached to last, has its probes.
attach() {
	"$PERFORATE" --engine="${ENGINE:-auto}" -e time --per-thread -r handle -o out.json "${@:2}" 2>errors 3>&- 8>&- &
	ATTACHED=$!
	eventually has_probes "$1"
	eventually is_waiting "$1"
}

serve_a_round() {
	echo >&8
	eventually grep -q served said
}

detach() {
	kill -TERM "$ATTACHED"
	wait "$ATTACHED"
}

# Every process does another round, and ends well.
is_unharmed() {
	echo >&8
	exec 8>&-
	wait "$MASTER"
	[ "$(tail -n 2 said | xargs)" = 'served ended' ]
}

@test "-p takes a list and may be repeated, and a process that is named twice counts once" {
	attach "$SECOND" -p "$MASTER,$FIRST" -p "$FIRST $SECOND"
	serve_a_round
	detach
	holds "r(\"handle\") | .calls == 60 and ([.threads[] | [.calls, .pid]] | sort) == [[10, $MASTER], [20, $FIRST], [30, $SECOND]]"
	is_unharmed
}

@test "--children attaches to all descendants, and ends when they have" {
	attach "$(pgrep -P "$FIRST")" -p "$MASTER" --children
	is_unharmed
	wait "$ATTACHED"
	holds 'r("handle") | [.threads[].calls] | sort == [10, 20, 30, 40]'
	holds '.notes == [] and all(.regions[].events[].marks[]; . != "partial")'
}

@test "without --children, a notice says that there are some" {
	attach "$MASTER" -p "$MASTER"
	serve_a_round
	detach
	holds 'r("handle").calls == 10 and any(.notes[]; test("^2 child processes .* add --children"))'
	grep -q 'add --children' errors
	is_unharmed
}

@test "a child that has another tracer is named, and the figures are partial" {
	"$PERFORATE" -q -r handle -p "$SECOND" 3>&- 8>&- &
	other=$!
	eventually has_probes "$SECOND"
	attach "$(pgrep -P "$FIRST")" -p "$MASTER" --children
	is_unharmed
	wait "$ATTACHED" "$other"
	holds 'r("handle") | .calls == 70 and (.events.time.marks | index("partial"))'
	holds "any(.notes[]; test(\"child was left unmeasured.* $SECOND.*tracing it already\"))"
}

@test "a list with a process that cannot be had is an error, and harms none of the others" {
	run -125 perforate -r handle -p "$MASTER,2147483647"
	says 'cannot attach to process 2147483647'
	run -125 perforate -r handle -p "$MASTER,x"
	says "'x'"
	run -125 perforate -r handle -p ''
	says 'no process id'
	run -125 perforate --children true
	says 'use it with -p'
	attach "$SECOND" -p "$SECOND"
	run -125 perforate -r handle -p "$MASTER,$FIRST,$SECOND"
	says "cannot attach to process $SECOND"
	detach
	is_unharmed
}

@test "a name may be in any of the processes" {
	sleep 60 3>&- 8>&- &
	sleeper=$!
	eventually is_waiting $sleeper
	attach "$SECOND" -p $sleeper -p "$SECOND"
	serve_a_round
	detach
	kill $sleeper
	holds 'r("handle").calls == 30'
	[ "$(grep -c watching errors)" = 0 ]
}

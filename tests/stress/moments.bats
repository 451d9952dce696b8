#!/usr/bin/env bats
# Signals for the program and for perforate, at random moments.
load stress

# A pipe that stays open keeps the program churning.
hold_input() {
	mkfifo control
	exec 8<>control
}

# Only a signal that comes before the program has started may leave nothing to save.
saved_if_started() {
	[[ $ENDED_WITH != 0 && ! -s said && ! -e out/run.json ]] || holds '.regions | length == 1' out/run.json
}

kill_program() {
	local run child
	for ((run = $(size 50 3); run > 0; run--)); do
		INPUT=control begin "$1" "$(program strain)" churn
		until child=$(pgrep -P "$JOB" -x strain); do kill -0 "$JOB"; done
		pause_at_random
		kill -KILL "$child"
		finish 137
		holds '.exit_status == 137' out/run.json
	done
}

# Sets STATUS to what a shell reports after the signal.
interrupt() {
	pause_at_random
	pick INT TERM HUP
	COMMAND+=", then SIG$PICKED"
	STATUS=$((128 + $(kill -l "$PICKED")))
	kill "-$PICKED" -- "$1"
}

interrupt_launch() {
	local run extra=(--timeline out/timeline.json)
	[ "$1" != hot ] || extra=()
	for ((run = $(size 50 3); run > 0; run--)); do
		INPUT=control begin "$1" "${extra[@]}" "$(program strain)" churn
		pick "$JOB" "-$JOB"
		interrupt "$PICKED"
		finish "$STATUS"
		saved_if_started
	done
}

interrupt_series() {
	local run
	[ "$1" != hot ] || return 0
	for ((run = $(size 50 3); run > 0; run--)); do
		begin "$1" -n 10000 "$(program strain)" deep
		interrupt "$JOB"
		finish "$STATUS"
		saved_if_started
	done
}

interrupt_attach() {
	local run
	"$(program strain)" churn <control >served 3>&- 8>&- &
	SERVER=$!
	eventually grep -qs ready served
	for ((run = $(size 50 3); run > 0; run--)); do
		begin "$1" -p "$SERVER"
		interrupt "$JOB"
		finish 0 "$STATUS"
		saved_if_started
		grep -q '^TracerPid:.0$' "/proc/$SERVER/status"
		if grep -qs '^State:.[Tt]' "/proc/$SERVER/task/"*/status; then fail 'a thread is stopped'; fi
	done
	exec 8>&-
	eventually grep -q 'done' served
	wait "$SERVER"
	SERVER=
	rm served
	exec 8<>control
}

@test "the program is killed" {
	hold_input
	for_each_way kill_program
}

@test "a launch is interrupted" {
	hold_input
	for_each_way interrupt_launch
}

@test "a series of runs is interrupted" {
	for_each_way interrupt_series
}

@test "an attach is interrupted" {
	need_machine attach
	hold_input
	for_each_way interrupt_attach
}

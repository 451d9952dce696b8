#!/usr/bin/env bats
# Threads, children, the terminal's signals, and attaching.
# shellcheck disable=SC2030,SC2031 # teardown runs in the same shell as its test.
load helpers

teardown() {
	[ -z "${STARTED:-}" ] || kill -KILL "$STARTED" 2>/dev/null || true
}

is_stopped() {
	[[ $(ps -o state= -p "$1") == [Tt] ]]
}

is_running() {
	[[ $(ps -o state= -p "$1") == [RSD] ]]
}

is_untraced() {
	! grep -qs 'TracerPid:.[1-9]' /proc/"$1"/task/*/status
}

# Starts perforate as a shell with job control does: in a group of its own. Sets STARTED and PROGRAM to the pids.
start_job() {
	set -m
	env --default-signal "$PERFORATE" -q -r work -o out.json "$(program signals)" await >said 3>&- &
	STARTED=$!
	set +m
	eventually grep -q ready said
	PROGRAM=$(cut -d' ' -f2 said)
}

start_server() {
	need_machine attach
	mkfifo control
	"$(program server)" <control >said 3>&- &
	STARTED=$!
	exec 8>control
	eventually grep -q . said
}

stop_server() {
	exec 8>&-
	wait "$STARTED"
	grep -q replies said
}

# The address and a digest of each mapping that has code.
code_of() {
	local range
	awk '$2 ~ /x/ && $6 != "[vsyscall]" { print $1; n++ } END { exit !n }' "/proc/$1/maps" | while read -r range; do
		echo "$range"
		dd if="/proc/$1/mem" bs=4096 skip=$((0x${range%-*} / 4096)) count=$(((0x${range#*-} - 0x${range%-*}) / 4096)) \
			status=none | cksum
	done
}

@test "threads in one region at once are counted apart" {
	measure --per-thread -r work -r meet -r team "$(program processes)" team
	counted work 210 2100
	holds 'r("meet") | .calls == 6 and .outermost == 6'
	holds 'faults("team").total | below(100)'
	holds '[r("work").threads[] | [.calls, .events["page-faults"].total]] | sort == [range(1; 7) | [10 * ., 100 * .]]'
}

@test "--scope=process counts the threads that a region hands work to" {
	measure --scope=process -r team "$(program processes)" team
	holds 'faults("team").total | between(2100; 2500)'
}

@test "many short threads, with few descriptors" {
	ulimit -n 40
	THREAD_COUNT=300 measure -r work "$(program processes)" short-threads
	counted work 300 3000
}

@test "fork, vfork and posix_spawn" {
	measure -r work "$(program processes)" children
	counted work 5
	holds 'faults("work").min == 10'
}

@test "exec from a second thread" {
	measure -r replace_program -r work "$(program processes)" exec-from-thread
	holds 'r("replace_program") | .calls == 1 and .unfinished == 1'
	counted work 1 10
}

@test "a child that outlives the program neither hangs perforate nor dies" {
	mkfifo control
	exec 8<>control
	measure -r work "$(program processes)" outlive <control >said 8>&- 3>&-
	counted work 1
	exec 8>&-
	eventually grep -q 'child survived' said
}

@test "stdin, descriptors, environment, limits and signal settings are as they were" {
	program=$(program processes)
	ulimit -S -n 200
	trap '' USR1 PIPE
	echo 'some input' | env "$program" surroundings >alone
	echo 'some input' | "$PERFORATE" -q -r work -o out.json "$program" surroundings >traced
	diff alone traced
	grep -q 'some input' traced
}

@test "the exit status is the program's" {
	run -42 perforate -r work "$(program basic)" 42
	run -137 perforate sh -c 'kill -KILL $$'
}

@test "Ctrl-C reaches the program once" {
	start_job
	kill -INT -- "-$STARTED"
	wait "$STARTED"
	grep -q 'handled 1' said
	counted work 1
}

@test "a signal for perforate alone is passed on" {
	start_job
	kill -TERM "$STARTED"
	wait "$STARTED"
	grep -q 'handled 1' said
}

@test "Ctrl-Z stops both, and fg goes on" {
	start_job
	kill -TSTP -- "-$STARTED"
	eventually is_stopped "$STARTED"
	is_stopped "$PROGRAM"
	kill -CONT -- "-$STARTED"
	eventually is_running "$PROGRAM"
	kill -TERM "$PROGRAM"
	wait "$STARTED"
	grep -q 'handled 1' said
}

@test "a busy server survives attaches and detaches, with its code as it was" {
	start_server
	code_of "$STARTED" >before
	for ((i = 0; i < ${ATTACHES:-30}; i++)); do
		perforate -q -r handle -r answer -r epoll_wait -p "$STARTED" --duration 30ms -o "$i.json"
	done
	code_of "$STARTED" | diff before -
	stop_server
	jq -s '[.[].regions[0].calls] | add' ./*.json >out.json
	holds '. > 0'
}

@test "the duration of an attach begins once the probes are in place" {
	start_server
	# Planting these takes longer than the duration.
	perforate -q --engine="${ENGINE:-patch}" -r handle -r '*@libc.so.6' -p "$STARTED" --duration 200ms -o out.json
	stop_server
	holds 'r("handle").calls > 0'
}

@test "a busy server survives being counted, with its code as it was" {
	need_x86 'counting by translation'
	start_server
	code_of "$STARTED" >before
	for ((i = 0; i < ${ATTACHES:-10}; i++)); do
		perforate -q --count -r handle -p "$STARTED" --duration 30ms -o "$i.json"
		perforate -q --count -p "$STARTED" --duration 30ms -o "whole$i.json"
	done
	code_of "$STARTED" | diff before -
	stop_server
	jq -s '[.[].regions[0].events.instructions]' ./*.json >out.json
	holds '(map(.total) | add) > 0 and all(.marks == [])'
}

@test "a server outlives a SIGKILL of perforate or of its process group, with its code as it was" {
	local ways=(--engine=patch --engine=trap) way group
	! is_x86 || ways+=(--count)
	start_server
	code_of "$STARTED" >before
	for way in "${ways[@]}"; do
		for group in '' -; do
			set -m
			"$PERFORATE" "$way" --each -r handle -p "$STARTED" 2>"$way$group.rows" 3>&- 8>&- &
			tracer=$!
			set +m
			eventually grep -q handle "./$way$group.rows"
			kill -KILL -- "$group$tracer"
			wait $tracer || [ $? = 137 ]
			eventually is_untraced "$STARTED"
			code_of "$STARTED" | diff before -
		done
	done
	stop_server
}

@test "an attach ends on SIGINT, SIGTERM or SIGHUP" {
	start_server
	code_of "$STARTED" >before
	for signal in INT TERM HUP; do
		# As in any background job of a script, SIGINT is ignored on entry.
		env --default-signal=TERM,HUP --ignore-signal=INT \
			"$PERFORATE" --each -r handle -p "$STARTED" -o out.json 2>"$signal.rows" 3>&- 8>&- &
		tracer=$!
		eventually grep -q handle "$signal.rows"
		kill "-$signal" $tracer
		wait $tracer
		holds 'r("handle").calls > 0'
		code_of "$STARTED" | diff before -
	done
	stop_server
}

@test "under nohup, an attach outlasts SIGHUP" {
	start_server
	env --default-signal=TERM --ignore-signal=HUP \
		"$PERFORATE" --each -r handle -p "$STARTED" -o out.json 2>rows 3>&- 8>&- &
	tracer=$!
	eventually grep -q handle rows
	kill -HUP $tracer
	sleep 0.2
	[ ! -e out.json ]
	kill -TERM $tracer
	wait $tracer
	holds 'r("handle").calls > 0'
	stop_server
}

@test "a stopped process stays stopped, and an unknown name leaves it unharmed" {
	start_server
	run -125 perforate -r handel -p "$STARTED"
	says "did you mean 'handle'"
	stop_server
	sleep 60 3>&- &
	STARTED=$!
	eventually grep -q nanosleep "/proc/$STARTED/wchan"
	kill -STOP $STARTED
	eventually is_stopped $STARTED
	code_of $STARTED >before
	perforate -q -r malloc -p $STARTED --duration 50ms
	eventually is_stopped $STARTED
	code_of $STARTED | diff before -
	kill -CONT $STARTED
	eventually is_running $STARTED
}

@test "an attach ends with the process" {
	start_server
	"$PERFORATE" --each -r handle -p "$STARTED" -o out.json 2>rows 3>&- 8>&- &
	tracer=$!
	eventually grep -q handle rows
	stop_server
	wait $tracer
	holds 'r("handle").calls > 0'
}

@test "attaching to a process that is busy making threads" {
	need_machine attach
	THREAD_COUNT=100000000 "$(program processes)" idle-threads 3>&- &
	STARTED=$!
	eventually grep -q idle-threads "/proc/$STARTED/cmdline"
	for ((i = 0; i < 60; i++)); do
		perforate -q -r meet -p $STARTED --duration 1ms
	done
	kill $STARTED
	status=0
	wait $STARTED || status=$?
	[ $status = 143 ]
}

@test "a write that is blocked during an attach still writes it all" {
	need_machine attach
	mkfifo pipe
	"$(program signals)" long-writes >pipe 3>&- &
	STARTED=$!
	exec 8<pipe
	eventually grep -q pipe_write "/proc/$STARTED/wchan"
	"$PERFORATE" -V -r work -p $STARTED 2>said 3>&- 8<&- &
	eventually grep -q loaded said
	[ "$(wc -c <&8)" = 3145728 ]
	wait $STARTED
	wait $!
}

#!/usr/bin/env bats
load real

SERVER=(redis-server --port 0 --unixsocket socket --save '' --logfile log --io-threads 2)

client() {
	as_user redis-cli -s socket "$@"
}

is_ready() {
	[ -S socket ]
}

# An error in Lua is a longjmp.
ask() {
	{
		echo flushall async
		seq -f 'lpush list %g' 300
		echo 'sort list limit 0 5'
		echo "eval \"return {pcall(error, 'no')}\" 0"
	} | client
}

stop_server() {
	client shutdown nosave
}

@test "redis serves the same in each way" {
	need redis-server
	serve_in_each_way '*Command*' "${SERVER[@]}"
	served lpushCommand 300
}

@test "redis is attached to under load" {
	need redis-server
	start "${SERVER[@]}"
	eventually is_ready
	keep_asking ask
	attach_often "$JOB" '*@redis*' '*@libc.so.6'
	stop_asking
	stop_server
	ends_with 0 "$JOB"
}

has_probes() {
	grep 'r-xp 00000000 00:00 0 *$' "/proc/$JOB/maps" >/dev/null
}

# The worked example of docs/slow-calls.md. Debian's server has no debug information, but names its commands' functions.
@test "one slow command in a thousand is named as the cause" {
	need redis-server
	start "${SERVER[@]}"
	local server=$JOB round
	eventually is_ready
	seq -f 'set key:%g value' 200000 | client --pipe
	start ./perforate -q -r call -r '*Command' --slowest 3 -o out.json -p "$server"
	JOB=$server eventually has_probes
	for ((round = 0; round < 10; round++)); do
		seq -f 'get key:%g' 999
		echo 'keys nothing*'
	done | client >/dev/null
	kill -TERM "$JOB"
	ends_with 0 "$JOB"
	holds 'r("keysCommand").calls == 10 and all(r("call").slowest[]; .inside[0].name == "keysCommand" and .stack[0] == "processCommand")'
	stop_server
}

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

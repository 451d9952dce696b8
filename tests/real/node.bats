#!/usr/bin/env bats
load real

prepare() {
	need node
	alone 0 node work.js
}

@test "node under globs of libuv and libc, and under hot" {
	prepare
	under_glob 'uv_*' '*@libc.so.6' '*@libstdc++.so.6'
	under_hot
}

@test "node makes the same calls under each engine" {
	prepare
	under_each_engine uv_spawn uv_queue_work deflateEnd
	holds 'r("uv_spawn").calls == 1' jumps.json
}

@test "node is attached to" {
	prepare
	attach_while_repeating 'uv_*' '*@libc.so.6'
}

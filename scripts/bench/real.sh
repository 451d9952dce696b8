# shellcheck shell=bash
# What probes do to real programs.
: "${perforate:?}" "${root:?}"

bench_real() {
	run_rows real 'sqlite redis' "$@"
}

real_sqlite() {
	local alone peer ours command='sqlite3 -init query.sql :memory: .quit'
	echo 'Every function of libsqlite3, a whole run with its set-up, against uftrace'
	usable sqlite3 -version && usable uftrace --version || return 0
	echo "create table t(a integer, b text);
		with recursive n(i) as (select 1 union all select i + 1 from n where i < $(scaled 83000))
		insert into t select i * 7919 % 200003, hex(i * 2654435761) from n;
		create index by_a on t(a);
		select count(*), sum(length(b)) from t where a % 3 = 0;" >query.sql
	read -r alone peer ours < <(seconds "${ROUNDS:-3}" 1 "$command" "uftrace record --no-libcall -P .@libsqlite3.so $command" \
		"$perforate -q -r *@libsqlite3.so -o sqlite.json $command")
	row alone s "$alone" "$peer"
	row "uftrace, $(uftrace_calls) calls" s "$peer" "$peer"
	row "perforate, $(jq '[.regions[].calls] | add' sqlite.json) calls" s "$ours" "$peer" 'target: 0.75x at most'
	row 'the sum of the self times, against alone' s "$(jq '[.regions[].events.time.self] | add / 1e9' sqlite.json)" "$alone" \
		'target: 0.5x to 2x'
	row "first: $(jq -r '.regions | max_by(.events.time.self).name' sqlite.json)" s \
		"$(jq '[.regions[].events.time.self] | max / 1e9' sqlite.json)" "$alone" 'target: sqlite3VdbeExec'
	rm -rf uftrace.data uftrace.data.old
}

# Sets `port` and `server`. The server's own log says that it got the port, so no request can go to another's.
start_redis() {
	local attempt
	for ((attempt = 0; attempt < 10; attempt++)); do
		port=$((20000 + RANDOM % 10000))
		: >redis.log
		timeout 300 redis-server --bind 127.0.0.1 --port "$port" --save '' --maxmemory 64mb >>redis.log 2>&1 &
		while kill -0 $! 2>/dev/null; do
			server=$(awk -F: '/Ready to accept connections/ { print $1 }' redis.log)
			[ -z "$server" ] || return 0
			sleep 0.01
		done
	done
	die "redis-server did not start: $(tail -n 1 redis.log)"
}

# redis_load REQUESTS: prints the requests a second and the p99 in microseconds, as JSON.
redis_load() {
	timeout 60 redis-benchmark -h 127.0.0.1 -p "$port" -c 1 -n "$1" -t set --csv |
		jq -Rs 'split("\n")[:2] | map("[\(.)]" | fromjson) | transpose | map({ (.[0]): .[1] }) | add |
			{ rate: (.rps | tonumber), p99: (.p99_latency_ms | tonumber * 1000) }'
}

redis_load_attached() {
	local tracer
	: >attach.log
	"$perforate" -r processCommand -o redis.json -p "$server" --duration 120 2>>attach.log &
	tracer=$!
	until [ -s attach.log ]; do sleep 0.01; done
	redis_load 100 >/dev/null
	redis_load "$1"
	kill "$tracer"
	wait "$tracer" || die "perforate failed: $(cat attach.log)"
	[ "$(jq '.regions[0].calls' redis.json)" -ge "$1" ] || die 'perforate missed calls of processCommand'
}

median_of() {
	jq -s "map(.$1) | sort | .[length / 2 | floor]" "$2"
}

real_redis() {
	local port server round requests
	echo 'redis-server on loopback with one client, attached with a region on processCommand, against unattached'
	usable redis-server --version && usable redis-benchmark --version || return 0
	requests=$(scaled 10000)
	start_redis
	for ((round = 0; round < ${ROUNDS:-5}; round++)); do
		redis_load "$requests" >&3
		redis_load_attached "$requests" >&4
	done 3>unattached 4>attached
	kill "$server"
	row 'thousands of requests a second' '' "$(median_of rate attached) / 1e3" "$(median_of rate unattached) / 1e3" 'target: 0.9x at least'
	row p99 us "$(median_of p99 attached)" "$(median_of p99 unattached)"
}

# shellcheck shell=bash
# What --count costs.
: "${perforate:?}" "${root:?}"

# count_whole TITLE COMMAND
count_whole() {
	local alone ours cachegrind callgrind
	read -r alone ours cachegrind < <(seconds 5 1 "$2" "$perforate -q --count $2" \
		"valgrind -q --tool=cachegrind --cache-sim=no --cachegrind-out-file=/dev/null $2")
	callgrind=$(seconds 1 1 "valgrind -q --tool=callgrind --callgrind-out-file=/dev/null $2")
	row "$1, against running alone" s "$ours" "$alone" 'aim: 2x'
	row 'against cachegrind' s "$ours" "$cachegrind" 'target: 0.25x at most'
	row 'against callgrind' s "$ours" "$callgrind" 'target: 0.1x at most'
}

bench_count() {
	local ours peer alone sqlite='sqlite3 -init rows.sql :memory: .quit'
	build hot_calls workload
	echo 'A whole run with --count'
	usable valgrind --version && usable zstd --version && usable sqlite3 -version || return 0
	head -c 20000000 "$(ldd "$(command -v clang)" | awk '/libLLVM/ { print $3 }')" >data
	echo 'create table t(a integer, b text); with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
		insert into t select i * 7919 % 200003, hex(i * 2654435761) from n;
		create index by_a on t(a); create index by_b on t(b);' >rows.sql
	count_whole 'zstd -3, 20 MB' 'zstd -3 -qf data -o /dev/null'
	count_whole 'sqlite3, 200,000 rows' "$sqlite"
	echo 'A whole run with --simulate'
	read -r alone ours peer < <(seconds "${ROUNDS:-3}" 1 "$sqlite" "$perforate -q --simulate $sqlite" \
		"valgrind -q --tool=cachegrind --cache-sim=yes --branch-sim=yes --cachegrind-out-file=/dev/null $sqlite")
	row 'sqlite3, against running alone' s "$ours" "$alone"
	row 'against cachegrind with both simulations' s "$ours" "$peer" 'target: 0.33x at most'
	echo 'Regions with --count'
	read -r alone ours peer < <(seconds 5 1 "$sqlite" "$perforate -q --count -r sqlite3_step $sqlite" "$perforate -q --count -r sqlite3_open_v2 $sqlite")
	row 'most of sqlite3, against running alone' s "$ours" "$alone"
	row 'a small part of it' s "$peer" "$alone" 'target: the same, but for start-up'
	read -r ours peer < <(self_timed "$perforate -q --count -r leaf1 ./hot_calls one 200" \
		'valgrind -q --tool=callgrind --callgrind-out-file=/dev/null ./hot_calls one 200')
	row 'a call of an empty one, against callgrind' ns "$ours" "$peer"
	row 'memory, against a run 100 times shorter' MB "$(megabytes "$perforate" --count -r one_step ./workload 10000000 0 100)" \
		"$(megabytes "$perforate" --count -r one_step ./workload 100000 0 100)" 'target: no growth'
}

# shellcheck shell=bash
# What sampling costs.
: "${perforate:?}" "${root:?}"

# hot_whole TITLE COMMAND
hot_whole() {
	local alone ours timer peer
	read -r alone ours timer peer < <(seconds 7 1 "$2" "$perforate hot -q $2" "$perforate hot -q --sampler=ptrace $2" \
		"perf record -q -N -e cpu-clock:u -F 1000 --call-graph dwarf -o perf.data $2")
	row "$1, against running alone" s "$ours" "$alone" 'target: 1.05x at most, or as perf record'
	row 'with the ptrace timer' s "$timer" "$alone"
	row 'perf record --call-graph dwarf' s "$peer" "$alone"
}

bench_hot() {
	echo 'A whole run, sampled at 1 kHz'
	usable perf record -N -e cpu-clock:u -o perf.data true && usable zstd --version && usable sqlite3 -version || return 0
	seq 5000000 >numbers
	echo 'with recursive n(i) as (select 1 union all select i + 1 from n where i < 4000000) select sum(i * i % 7) from n;' >sum.sql
	hot_whole 'zstd -7, 39 MB' 'zstd -7 -qf numbers -o /dev/null'
	hot_whole 'sqlite3, a sum' 'sqlite3 -init sum.sql :memory: .quit'
	build shares
	row 'memory with -r, against a run 10 times shorter' MB "$(MILLISECONDS=2000 megabytes "$perforate" hot -F 10000 -r wrapper ./shares nested)" \
		"$(MILLISECONDS=200 megabytes "$perforate" hot -F 10000 -r wrapper ./shares nested)" 'target: no growth'
}

# shellcheck shell=bash
# What --count and --simulate cost.
: "${perforate:?}" "${root:?}"

cachegrind='valgrind -q --tool=cachegrind --cachegrind-out-file=/dev/null'
callgrind='valgrind -q --tool=callgrind --callgrind-out-file=/dev/null'
indexing='sqlite3 -init rows.sql :memory: .quit'

bench_count() {
	usable valgrind --version && usable sqlite3 -version || return 0
	echo 'create table t(a integer, b text); with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
		insert into t select i * 7919 % 200003, hex(i * 2654435761) from n;
		create index by_a on t(a); create index by_b on t(b);' >rows.sql
	head -c 20000000 "$(ldd "$(command -v clang)" | awk '/libLLVM/ { print $3 }')" >data
	cat >mixed.py <<-'END'
		import json, re
		def fib(n: int) -> int: return n if n < 2 else fib(n - 1) + fib(n - 2)
		text = json.dumps({str(i): [i, i * 2.0, "x" * (i % 9)] for i in range(100000)})
		print(fib(28), len(sorted(json.loads(text))), len(re.findall(r"\d+", text)))
	END
	run_rows count 'whole brief simulate regions tree' "$@"
}

# count_run TITLE COMMAND TARGET [TARGET_AGAINST_CACHEGRIND]
count_run() {
	local alone ours peer
	read -r alone ours < <(seconds "${ROUNDS:-5}" 1 "$2" "$perforate -q --count $2")
	peer=$(seconds 1 1 "$cachegrind --cache-sim=no $2")
	row "$1, against running alone" s "$ours" "$alone" "$3"
	row 'against cachegrind' s "$ours" "$peer" "${4:-}"
}

# whole_runs FUNCTION TARGET: calls it with a title, a command and the target, for each program.
whole_runs() {
	! usable zstd --version || "$1" 'zstd -3, 20 MB' 'zstd -3 -qf data -o /dev/null' "$2"
	"$1" 'sqlite3, 200,000 rows' "$indexing" "$2"
	! usable /usr/bin/python3 -V || "$1" python3 '/usr/bin/python3 mixed.py' "$2"
}

count_whole() {
	echo 'A whole run with --count'
	whole_runs count_run 'target: 3x at most'
}

count_brief() {
	local alone ours
	echo 'Programs that run briefly, with --count'
	echo 'int one(void) { return 1; }' >one.c
	count_run 'cc1 on one line' "$(gcc -print-prog-name=cc1) -quiet one.c -o /dev/null" '' 'target: 0.1x at most'
	yes /bin/true | head -n 200 >children.sh || :
	read -r alone ours < <(seconds "${ROUNDS:-3}" 1 'sh children.sh' "$perforate -q --count sh children.sh")
	row 'a shell with 200 children, against alone' s "$ours" "$alone" 'target: 10x at most'
}

# simulated_run TITLE COMMAND TARGET
simulated_run() {
	local alone ours peer
	read -r alone ours peer < <(seconds "${ROUNDS:-3}" 1 "$2" "$perforate -q --simulate $2" \
		"$cachegrind --cache-sim=yes --branch-sim=yes $2")
	row "$1, against running alone" s "$ours" "$alone"
	row 'against cachegrind with both simulations' s "$ours" "$peer" "$3"
}

count_simulate() {
	echo 'A whole run with --simulate'
	whole_runs simulated_run 'target: 0.33x at most'
}

count_regions() {
	local alone most small ours coroutine peer counted="$perforate -q --count"
	build hot_calls workload
	echo 'Regions with --count'
	read -r alone most small < <(seconds "${ROUNDS:-5}" 1 "$indexing" "$counted -r sqlite3_step $indexing" \
		"$counted -r sqlite3_open_v2 $indexing")
	row 'most of sqlite3, against running alone' s "$most" "$alone"
	row 'a small part of it' s "$small" "$alone" 'target: the same, but for start-up'
	read -r ours coroutine peer < <(self_timed "$counted -r leaf1 ./hot_calls one 200" \
		"$counted -r parent -r leaf1 -r leaf2 -r leaf3 ./hot_calls coroutine 200" "$callgrind ./hot_calls one 200")
	row 'a call of an empty one, against callgrind' ns "$ours" "$peer" 'target: 100 ns'
	row 'on a coroutine, against that call' ns "$coroutine" "$ours"
	if usable go version; then
		build go_calls
		row 'in Go' ns "$(self_timed "$counted -r main.step ./go_calls 200")" "$ours"
	fi
	row 'memory, against a run 100 times shorter' MB "$(megabytes "$perforate" --count -r one_step ./workload 10000000 0 100)" \
		"$(megabytes "$perforate" --count -r one_step ./workload 100000 0 100)" 'target: no growth'
}

count_tree() {
	local alone ours
	echo 'Every function of an interpreter as a region, with --count --tree'
	usable lua5.4 -v || return 0
	echo 'local words, sum = {}, 0
		for i = 1, 200000 do words[i] = tostring(i * 7919 % 10007) end
		table.sort(words)
		for _, word in ipairs(words) do sum = sum + tonumber(word) + #string.format("%s", word) end' >sort.lua
	read -r alone ours < <(seconds 1 1 'lua5.4 sort.lua' "$perforate -q --count --tree -r *@lua5.4 -o tree.json lua5.4 sort.lua")
	row "lua5.4, $(jq '[.regions[].calls] | add / 1e6 | round' tree.json) million calls, against alone" s "$ours" "$alone" 'target: 33x at most'
}

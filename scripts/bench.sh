#!/usr/bin/env bash
# Speed and memory, each as a ratio to a peer or a baseline measured in the same run.
# Usage: scripts/bench.sh BUILD_FOLDER [traps|jumps|count|hot|reach|startup|memory|large|regions|compare...]
set -euo pipefail

if [ "$(uname -m)" != x86_64 ]; then
	echo 'skipped: the benchmarks and their baselines are for x86-64 only'
	exit 0
fi

root=$(cd "$(dirname "$0")/.." && pwd)
perforate=$(cd "$1" && pwd)/perforate
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset DEBUGINFOD_URLS
export LC_ALL=C

# Prints the median seconds of each command. They take turns, so that the machine's drift hits all alike.
seconds() {
	local rounds=$1 runs=$2 round
	shift 2
	for ((round = 0; round < rounds; round++)); do
		hyperfine -N --runs "$runs" --export-json "round$round.json" "$@" >/dev/null 2>hyperfine.log ||
			{ cat hyperfine.log >&2 && return 1; }
	done
	jq -rs '[.[].results | map(.times)] | transpose | map(add | sort | .[length / 2 | floor]) | @sh' round*.json
	rm round*.json
}

# Peak resident megabytes, of the command or of a child that it waited for.
megabytes() {
	/usr/bin/time -o peak -f %M "$@" >/dev/null 2>&1
	awk '{ print $1 / 1024 }' peak
}

# row TITLE UNIT VALUE BASELINE [TARGET]; the numbers are awk expressions.
row() {
	awk -v title="$1" -v unit="$2" -v target="${5:-}" "BEGIN { value = $3; baseline = $4
		printf \"  %-44s %9.2f %-3s %6.2fx  %s\\n\", title, value, unit, value / baseline, target }"
}

usable() {
	"$@" >/dev/null 2>&1 && return
	echo "  $1: skipped, as it is not installed or cannot run here"
	return 1
}

# Microseconds a call: the time with many calls less that with one. CALLS in each command stands for the number.
per_call() {
	local calls=$1 rounds=$2 command commands=() times
	shift 2
	for command; do
		commands+=("${command//CALLS/$calls}" "${command//CALLS/1}")
	done
	times=$(seconds "$rounds" 1 "${commands[@]}")
	awk -v calls="$calls" '{ for (i = 1; i < NF; i += 2) printf "%f ", ($i - $(i + 1)) * 1e6 / calls; print "" }' <<<"$times"
}

bench_traps() {
	local bare ours time_only probes='uprobe:./workload:one_step { @s[tid] = nsecs } uretprobe:./workload:one_step { @t = hist(nsecs - @s[tid]) }'
	echo 'A call of an empty function with --engine=trap, against two bare ptrace stops'
	read -r bare ours time_only < <(per_call 10000 15 './bare_stops CALLS' "$perforate -q --engine=trap -r one_step ./workload CALLS 0 0" \
		"$perforate -q --engine=trap -e time -r one_step ./workload CALLS 0 0")
	row 'two bare stops' us "$bare" "$bare"
	row 'perforate, default events' us "$ours" "$bare" 'target: 1.5x at most'
	row 'perforate, time alone' us "$time_only" "$bare"
	! usable ltrace -c -L -x one_step ./workload 1 0 0 ||
		row ltrace us "$(per_call 5000 3 'ltrace -c -L -x one_step ./workload CALLS 0 0')" "$bare"
	! usable bpftrace -e "$probes" -c './workload 1 0 0' ||
		row 'bpftrace (needs root)' us "$(per_call 200000 3 "bpftrace -e '$probes' -c './workload CALLS 0 0'")" "$bare"
}

# The mean time of a call that perforate reports, in nanoseconds.
reading() {
	"$perforate" -q -r "$1" -o - "${@:2}" | jq '.regions[0] | .events.time.total / .calls'
}

bench_jumps() {
	local ours peer nested peer_nested clocks faults one two busy uftrace='uftrace record --no-libcall'
	echo 'A call of an empty function with jump probes, against uftrace for time alone'
	usable uftrace record --no-libcall -P leaf ./hot_calls leaf 1 1 || return 0
	read -r ours peer nested peer_nested clocks < <(per_call 3000000 7 "$perforate -q -r leaf ./hot_calls leaf CALLS 1" \
		"$uftrace -P leaf ./hot_calls leaf CALLS 1" "$perforate -q -r leaf -r parent ./hot_calls parent CALLS 1" \
		"$uftrace -P leaf -P parent ./hot_calls parent CALLS 1" './hot_calls clocks CALLS 1')
	faults=$(per_call 200000 3 "$uftrace -P leaf -T leaf@read=page-fault ./hot_calls leaf CALLS 1")
	row uftrace ns "$peer * 1e3" "$peer * 1e3"
	row 'perforate, default events' ns "$ours * 1e3" "$peer * 1e3" 'target: 0.5x at most'
	row 'against uftrace with page faults' ns "$ours * 1e3" "$faults * 1e3" 'target: 0.05x at most'
	row 'against two fenced clock reads' ns "$ours * 1e3" "$clocks * 1e3" 'aim: 1.5x'
	row 'one region inside another, each' ns "$nested * 500" "$peer_nested * 500"
	read -r one two < <(per_call 3000000 7 "$perforate -q -r leaf ./hot_calls leaf CALLS 1" "$perforate -q -r leaf ./hot_calls leaf CALLS 2")
	row 'each of two threads, against one' ns "$two * 1e3" "$one * 1e3" 'target: 1.3x at most'
	timeout 60 ./hot_calls clocks 1000000000000 "$(nproc)" &
	busy=$(per_call 3000000 3 "$perforate -q -r leaf ./hot_calls leaf CALLS 1")
	kill $!
	row 'with all cores busy, against idle' ns "$busy * 1e3" "$one * 1e3" 'target: under 10x'
	echo 'What perforate reports, against the time that the program measures'
	row 'an empty function' ns "$(reading leaf ./hot_calls leaf 3000000 1)" 20 'target: under 20 ns (1x)'
	row 'a spin of 10 us' ns "$(reading spin ./hot_calls spin 20000 1 2>spun)" "$(cat spun)" 'target: within 2%'
}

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
	echo 'A whole run with --count'
	usable valgrind --version && usable zstd --version && usable sqlite3 -version || return 0
	head -c 20000000 "$(ldd "$(command -v clang)" | awk '/libLLVM/ { print $3 }')" >data
	echo 'create table t(a integer, b text); with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
		insert into t select i * 7919 % 200003, hex(i * 2654435761) from n;
		create index by_a on t(a); create index by_b on t(b);' >rows.sql
	count_whole 'zstd -3, 20 MB' 'zstd -3 -qf data -o /dev/null'
	count_whole 'sqlite3, 200,000 rows' "$sqlite"
	echo 'Regions with --count'
	read -r alone ours peer < <(seconds 5 1 "$sqlite" "$perforate -q --count -r sqlite3_step $sqlite" "$perforate -q --count -r sqlite3_open_v2 $sqlite")
	row 'most of sqlite3, against running alone' s "$ours" "$alone"
	row 'a small part of it' s "$peer" "$alone" 'target: the same, but for start-up'
	read -r ours peer < <(per_call 3000000 3 "$perforate -q --count -r leaf ./hot_calls leaf CALLS 1" \
		'valgrind -q --tool=callgrind --callgrind-out-file=/dev/null ./hot_calls leaf CALLS 1')
	row 'a call of an empty one, against callgrind' ns "$ours * 1e3" "$peer * 1e3"
	row 'memory, against a run 100 times shorter' MB "$(megabytes "$perforate" --count -r one_step ./workload 10000000 0 100)" \
		"$(megabytes "$perforate" --count -r one_step ./workload 100000 0 100)" 'target: no growth'
}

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
	cc -O2 -D_GNU_SOURCE -pthread -o shares "$root/testdata/shares.c"
	row 'memory with -r, against a run 10 times shorter' MB "$(MILLISECONDS=2000 megabytes "$perforate" hot -F 10000 -r wrapper ./shares nested)" \
		"$(MILLISECONDS=200 megabytes "$perforate" hot -F 10000 -r wrapper ./shares nested)" 'target: no growth'
}

# The share of a file's functions none of whose sites traps. A return belongs to the entry before it.
without_traps() {
	"$perforate" -q --dry-run -r "*@$1" "$2" | awk '/entry of/ { functions++; counted = 0 }
		/; traps: / && !counted { trapping++; counted = 1 } END { print 100 - 100 * trapping / functions }'
}

bench_reach() {
	echo 'Functions that need no trap at their entry or exits, against 90%'
	! usable sqlite3 -version || row libsqlite3 % "$(without_traps libsqlite3.so sqlite3)" 90 'target: 1x at least'
	row libc % "$(without_traps libc.so ls)" 90 'target: 1x at least'
	! usable /usr/bin/python3 -V || row python3 % "$(without_traps "$(realpath /usr/bin/python3)" /usr/bin/python3)" 90 'target: 1x at least'
}

bench_startup() {
	local perf region whole alone
	echo 'A small program from start to end, against perf stat'
	usable perf stat true || return 0
	read -r perf region whole alone < <(seconds 10 10 'perf stat ./workload 1 0 0' "$perforate -r one_step ./workload 1 0 0" \
		"$perforate ./workload 1 0 0" './workload 1 0 0')
	row 'perf stat' ms "$perf * 1e3" "$perf * 1e3"
	row 'perforate -r one_step' ms "$region * 1e3" "$perf * 1e3" 'target: 0.5x at most'
	row 'perforate, whole run' ms "$whole * 1e3" "$perf * 1e3"
	row 'the program alone' ms "$alone * 1e3" "$perf * 1e3"
}

bench_memory() {
	echo 'Peak memory, against a run 100 times smaller'
	row '100,000,000 calls' MB "$(megabytes "$perforate" -r one_step ./workload 100000000 0 0)" \
		"$(megabytes "$perforate" -r one_step ./workload 1000000 0 0)" 'target: no growth'
	row '10,000 threads that end' MB "$(THREAD_COUNT=10000 megabytes "$perforate" -r meet ./processes idle-threads)" \
		"$(THREAD_COUNT=100 megabytes "$perforate" -r meet ./processes idle-threads)" 'target: no growth'
}

# perforate's own peak, which the compiler's would hide, read by a shell that the compiler runs under.
own_megabytes() {
	"$perforate" -q "$@" sh -c "clang -c empty.c && awk '/VmHWM/ { print \$2 / 1024 }' /proc/\$PPID/status"
}

bench_large() {
	local alone ours four_alone four name='llvm::sys::getDefaultTargetTriple' four_times="sh -c 'for i in 1 2 3 4; do clang -c empty.c; done'"
	echo 'One function of libLLVM, against clang alone'
	echo 'int x;' >empty.c
	usable clang -c empty.c || return 0
	read -r alone ours four_alone four < <(seconds 7 2 'clang -c empty.c' "$perforate -r $name clang -c empty.c" "$four_times" \
		"$perforate -r $name $four_times")
	row 'time added' ms "($ours - $alone) * 1e3" "$alone * 1e3" 'target: 200 ms at most'
	row 'time added to four runs of clang' ms "($four - $four_alone) * 1e3" "$four_alone * 1e3"
	row "perforate's own memory" MB "$(own_megabytes -r "$name")" "$(megabytes clang -c empty.c)" 'target: 100 MB at most'
}

bench_regions() {
	local one all
	echo 'A call among 5,000 regions, against a call of the only one'
	seq 5000 | awk '{ printf "void f%d(void) {}\n", $1; list = list "f" $1 "," }
		END { print "void (*all[])(void) = {" list "}; int atoi(const char *);"
		print "int main(int n, char **v) { for (int i = 0, k = atoi(v[2]); i < atoi(v[1]); i++) all[i % k](); }" }' >many.c
	cc -o many many.c
	read -r one all < <(per_call 25000 7 "$perforate -q --engine=trap -r f1 ./many CALLS 1" "$perforate -q --engine=trap -r f*@many ./many CALLS 5000")
	row 'with --engine=trap' us "$all" "$one" 'target: the same'
	read -r one all < <(per_call 10000000 3 "$perforate -q -r f1 ./many CALLS 1" "$perforate -q -r f*@many ./many CALLS 5000")
	row 'with jumps, the patching included' us "$all" "$one"
}

# A real profile of 10 runs, with its region copied under many names and with fresh noise.
widen() {
	jq -c --argjson count "$1" --argjson seed "$2" '.regions |= [range($count) as $i | .[0] | .name = "f\($i)" |
		.events[].runs |= [to_entries[] | .value * (1 + (($i * 31 + .key * 17 + $seed) % 23) / 500) | floor]]' seed.json
}

bench_compare() {
	local ours peer larger few many
	echo 'Comparing and merging profiles, against jq reading the same files'
	"$perforate" -q -n 10 -r one_step -o seed.json ./workload 1 5 10000
	widen 10000 1 >old.json && widen 10000 2 >new.json && widen 100000 1 >old10.json && widen 100000 2 >new10.json
	read -r ours peer < <(seconds 5 1 "$perforate compare old.json new.json" 'jq empty old.json new.json')
	row '10,000 regions of 10 runs' s "$ours" "$peer" 'target: under 3 s'
	larger=$(seconds 3 1 "$perforate compare old10.json new10.json")
	row '100,000 regions, against 10,000' s "$larger" "$ours" 'target: 10x'
	widen 100 1 >rank.json
	read -r few many < <(seconds 5 1 "$perforate report $(printf 'rank.json %.0s' {1..100})" "$perforate report $(printf 'rank.json %.0s' {1..1000})")
	row 'merging 1,000 ranks, against 100' s "$many" "$few" 'target: 10x'
}

cc -O2 -pthread -o hot_calls "$root/scripts/hot_calls.c"
cc -O2 -o bare_stops "$root/scripts/bare_stops.c"
cc -O2 -g -D_GNU_SOURCE -o workload "$root/testdata/workload.c"
cc -O2 -g -D_GNU_SOURCE -pthread -o processes "$root/testdata/processes.c"
echo "$(awk -F': ' '/model name/ { print $2; exit }' /proc/cpuinfo), $(nproc) cores, Linux $(uname -r)"
[ $# -gt 0 ] || set -- traps jumps count hot reach startup memory large regions compare
for part; do
	"bench_$part"
done

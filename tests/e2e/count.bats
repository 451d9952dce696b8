#!/usr/bin/env bats
# --count, against hand-derived counts, a single-stepping oracle and callgrind.
load helpers

setup() {
	need_x86 'counting by translation'
	cd "$BATS_TEST_TMPDIR" || return
}

# Counts into out.json, and checks that each region's functions add up to its totals.
count() {
	local status=0
	rm -f out.json
	perforate -q --count -o out.json "$@" || status=$?
	holds '.regions[] | .status != "measured" or .events.instructions.marks != [] or
		[([.functions[]?.instructions] | add // 0), ([.functions[]?.branches] | add // 0)] ==
		[.events.instructions.total, .events.branches.total]' || return 99
	return $status
}

WORK='[.events | .instructions, .branches, .["rep-steps"] | .total]'

# agrees_with_stepping FUNCTION PROGRAM [ARG...]. Both runs get the same environment, and so the same stack.
agrees_with_stepping() {
	env -i "$BUILD/step_counter" "$(address_of "$2" "$1")" "${@:2}" >stepped 2>expected
	env -i "$PERFORATE" -q --count -r "$1" -o out.json "${@:2}" >counted
	cmp stepped counted
	holds ".regions[0] | $WORK == $(tail -n 1 expected) and .events.instructions.total > 0"
}

@test "counts equal those derived by hand, by call, by function and by block" {
	gcc -o nested "$DATA/nested.S"
	count -r outer -r spin -r choose -r hand_over -r descend ./nested
	holds '[r("outer").events | .instructions, .branches | .total, .self, .min, .max] == [1200, 90, 120, 120, 640, 60, 64, 64]'
	holds '[r("spin", "choose", "hand_over", "descend").events.instructions.total] == [840, 70, 440, 180]'
	holds '[r("outer").functions[] | .name, .instructions] == ["spin", 840, "descend", 180, "outer", 90, "choose", 70, "hand_over", 20]'
	holds '[r("hand_over").functions[] | .name, .instructions] == ["spin", 420, "hand_over", 20]'
	holds '[r("spin").functions[0].blocks[] | .count] == [20, 400, 20] and r("spin").functions[0].blocks[1].taken == 380'
	holds '.engine == "count" and r("spin").events.time.marks == ["distorted"] and r("spin").events.instructions.marks == []'
	count --skip 4 -r outer ./nested
	holds "r(\"outer\") | $WORK == [720, 384, 0]"
	count -r "$(address_of nested spin)-$(printf 0x%x $(($(address_of nested spin) + 9)))" ./nested
	holds '.regions[0].events.instructions | .min == 41 and .max == 41'
}

@test "counts equal single-stepping on the C library, lazily bound and static" {
	for flags in '-no-pie -Wl,-z,lazy' -static; do
		# shellcheck disable=SC2086
		compile translated translated.c $flags
		agrees_with_stepping library_work ./translated library
	done
	count -r library_work "$(program translated)" library
	holds '.regions[0].functions[] | select(.name == "qsort@plt") | .branches >= 2'
}

@test "the table is the same whether or not a profile is saved" {
	for saving in '' '-o out.json'; do
		# shellcheck disable=SC2086
		perforate -V --count -r library_work $saving "$(program translated)" library 2>&1 >/dev/null |
			sed -n '/^  function /,/^Counted/p' >"table${saving:+-saved}"
	done
	grep -q 'qsort@plt' table
	diff table table-saved
}

@test "a whole run equals single-stepping" {
	gcc -static -o nested "$DATA/nested.S"
	env -i "$BUILD/step_counter" 0 ./nested 2>expected
	env -i "$PERFORATE" -q --count -o out.json ./nested
	holds ".regions[0] | $WORK == $(cat expected)"
}

@test "counts equal single-stepping on C++ with an exception, and on Rust" {
	need g++
	printf '%s\n' '#include <map>' '#include <string>' 'extern "C" [[gnu::noinline]] int work(int n) {
		std::map<std::string, int> m; for (int i = 0; i < n; i++) m[std::to_string(i * 37 % 11)]++;
		try { return m.at("none"); } catch (const std::exception &) { return (int)m.size(); } }
		int main(int n, char **) { return work(n + 20) != 11; }' >work.cc
	g++ -O2 -no-pie -o work work.cc
	agrees_with_stepping work ./work
	need rustc
	printf '%s\n' '#[no_mangle] #[inline(never)] pub fn work(n: usize) -> usize {
		let mut v: Vec<String> = (0..n).map(|i| format!("{:.2}", (i * 37 % 11) as f64)).collect(); v.sort(); v.dedup(); v.len() }
		fn main() { println!("{}", work(std::env::args().count() + 11)); }' >work.rs
	rustc -O -C relocation-model=static -o work work.rs
	agrees_with_stepping work ./work
}

@test "random programs compute the same and equal single-stepping, also under signals" {
	for seed in ${SEEDS:-1 2 3 4 5 6}; do
		echo "seed $seed"
		awk -v seed="$seed" -v bmi="$(grep -cw bmi2 /proc/cpuinfo)" -f "$DATA/maze.awk" >maze.s
		compile maze maze_walker.c maze.s -static
		agrees_with_stepping maze ./maze 2
		mazes='[.regions[0].functions[] | select(.name | startswith("maze")) | [.name, .instructions, .branches, .rep_steps]]'
		# In the longer runs, hot code is translated again.
		calls=$((seed % 3 ? 3000 : 20000))
		count -r maze ./maze $calls >counted
		./maze $calls | cmp - counted
		holds "$mazes | length > 1 and all(.[1] > 0)"
		expected=$(jq -c "$mazes" out.json)
		for regions in '' '-r maze' '-r maze -r maze3 -r maze7'; do
			# shellcheck disable=SC2086
			count $regions ./maze $calls 200 | cmp - counted
			holds "$mazes == $expected"
		done
	done
}

@test "code that has grown hot, and then goes other ways, equals single-stepping, with a CPU to spare and without" {
	gcc -static -nostdlib -DROUNDS=8 -o brief "$DATA/phases.S"
	gcc -static -nostdlib -DROUNDS=2000000 -o phases "$DATA/phases.S"
	"$BUILD/step_counter" "$(address_of brief step)" ./brief 2>expected
	expected=$(jq -c 'map(. * 250000)' expected)
	for wrapper in env "taskset -c $(one_cpu)"; do
		$wrapper "$PERFORATE" -q --count -o out.json ./phases
		holds ".regions[0].functions[] | select(.name == \"step\") | .calls == 4e6 and
			[.instructions, .branches, .rep_steps] == $expected and (.blocks[0] | .count == 4e6 and .taken == 2e6)"
	done
	# Nearly all these calls are accounted for with no stop. The longest has a loop of four trips.
	count --tree -r phase -r step ./phases
	holds "r(\"step\") | $WORK == $expected and .calls == 4e6 and (.events.instructions | .self == .total and .min == 14 and .max == 55)"
	holds 'r("step").events.branches | .min == 2 and .p99 == 14 and .max == 14'
	holds "r(\"phase\").events.instructions | .self == 2 * (3 * 2e6 + 2) and .total == .self + ${expected}[0]"
	holds '[r("phase", "step").events.time] | .[0].total - .[0].self == .[1].total'
}

@test "AVX-512 runs, and is counted" {
	need_machine avx512
	printf '%s\n' '.globl main' '.type main, @function' 'main: vpaddq data(%rip), %zmm0, %zmm30' 'kmovw data(%rip), %k1' \
		'vmovq %xmm30, %rax' 'xor %eax, %eax' ret '.size main, .-main' 'data: .fill 64' '.section .note.GNU-stack' >wide.s
	gcc -o wide wide.s
	count -r main ./wide
	holds '.regions[0].events.instructions.total == 5'
}

@test "code that is made or rewritten at run time is followed" {
	for run in writable:160 flipped:160 own-text:164 alignment-checked:11 unreadable:11 remapped:16 prefixed-call:5 \
		next-instruction:5; do
		count -r run_code "$(program translated)" "${run%:*}"
		holds "r(\"run_code\").events.instructions | .total == ${run#*:} and .marks == []"
		count "$(program translated)" "${run%:*}"
	done
	holds '.regions[0].functions[] | select(.name == "(generated code)") | .instructions == 3'
	count -r run_code "$(program translated)" behind-the-back
	holds 'r("run_code").events.instructions.marks == ["approximate"]'
}

@test "code outside the regions runs in place, also after a burst of calls" {
	run -0 "$(program translated)" whereabouts
	[ "${lines[0]}" = original ] || skip_for_machine 'the CPU does not tell where an x87 instruction was'
	run -0 count -r inside -r tick "$(program translated)" whereabouts
	[ "${lines[*]}" = 'original translated original original' ]
	holds 'r("tick") | .calls == 100000 and (.functions | any(.file == "[vdso]"))'
}

@test "control flow, signals, threads and children are as under the trap engine" {
	for run in flow:{tail-calls,longjmp,thread-exits,coroutines,setcontext,fibers,backtrace,crash,exit} \
		signals:{alternate-stack,own-traps,blocked,fault,ignored,long-writes} \
		processes:{team,short-threads,children,exec-from-thread} stubs:{skipping,computed-gotos,killed}; do
		echo "$run"
		set -- "$(program "${run%:*}")" "${run#*:}"
		rm -f trapped.json
		run perforate -q --engine=trap -e time -r "*@${run%:*}" -o trapped.json "$@"
		holds ".exit_status == $status and any(.regions[]; .calls > 0)" trapped.json
		expected="$status $output"
		run count -r "*@${run%:*}" "$@"
		[ "$status $output" = "$expected" ]
		calls='.regions[] | [.name, .calls, .unwound, .unfinished]'
		jq -c "$calls" trapped.json >trapped.calls
		jq -c "$calls" out.json | diff trapped.calls -
		run count "$@"
		[ "$status $output" = "$expected" ]
		holds '.regions[0].events.instructions | .total > 0 and .marks == []'
	done
	for mode in contested storm; do
		count -r work "$(program signals)" $mode >calls
		holds "r(\"work\").calls == $(cat calls)"
	done
}

@test "threads, children and a library that comes and goes are all counted alike" {
	compile libplugin.so plugin.c -shared -fPIC "-Wl,--version-script=$DATA/plugin.map"
	count -r plugin_work@libplugin.so "$(program loader)" ./libplugin.so
	holds '.regions[0] | .calls == 9 and (.events.instructions | .min > 0 and .min == .max)'
	each=$(jq '.regions[0].events.instructions.min' out.json)
	count "$(program loader)" ./libplugin.so
	holds ".regions[0].functions[] | select(.name == \"plugin_work\") | .instructions == 9 * $each"
	gcc -o countdown "$DATA/countdown.S"
	count -r countdown sh -c './countdown & ./countdown; wait; exec ./countdown'
	holds 'r("countdown").events.instructions.total == 3 * 3006'
}

@test "what cannot be counted is marked, and the program is unharmed" {
	run -0 perforate --count -r work -o out.json "$(program stubs)" gs
	says 'not counted' 'gs base'
	holds 'r("work") | .calls == 1000 and (.events.instructions.marks | . == ["partial"] or . == ["unavailable"])'
	run -0 perforate --count -r run_code "$(program translated)" self-stepping
	says 'single-steps itself' unavailable
	echo '.globl main; .type main, @function; main: lea sequence(%rip), %rax; 1: xor %eax, %eax; 2: ret; .size main, .-main
		.data; .p2align 5; sequence: .quad 0, 1b, 2b - 1b, 2b; .section .note.GNU-stack' >restartable.s
	gcc -o restartable restartable.s
	run -0 perforate --count -r main ./restartable
	says rseq '1 call' unavailable
	need_strict_seccomp
	count -r work "$(program stubs)" strict
	holds 'r("work") | .calls == 1000 and (.events.instructions | .total == null and .marks == ["unavailable"])'
}

@test "it needs neither perf_event_open nor root" {
	gcc -o countdown "$DATA/countdown.S"
	run -0 "$(program forbid)" perf "$PERFORATE" --count -r countdown ./countdown
	says 3,006
	omits perf_event
	as_ordinary_user -q --count -r nanosleep -o - -- sleep 0.01 >out.json
	holds 'r("nanosleep").events.instructions | .total > 0 and .marks == []'
}

@test "options that make no sense with it are refused" {
	run -125 perforate --count --kernel true
	says 'user mode only'
	run -125 perforate --count --topdown true
	says 'separate runs'
	run -125 perforate --count --scope=process -r main true
	says 'leave out --scope'
	run -125 perforate -e rep-steps true
	says 'add --count'
}

@test "a real program is within 0.5% of callgrind, and the same on every run" {
	need valgrind
	need sqlite3
	query='with recursive n(i) as (select 1 union all select i + 1 from n where i < 30000) select sum(i * i % 7) from n'
	valgrind -q --tool=callgrind --toggle-collect=sqlite3_step --callgrind-out-file=peer sqlite3 :memory: "$query"
	count -n 3 -r sqlite3_step sqlite3 :memory: "$query"
	holds "r(\"sqlite3_step\").events.instructions | (.total / $(awk '/^totals:/ { print $2 }' peer) | between(0.995; 1.005))
		and (.runs | unique | length) == 1"
}

@test "large programs run whole, and say the same" {
	need clang
	for command in '/usr/bin/python3 -c print(2**99)' 'clang --version' 'gdb --batch -ex print(6*7)'; do
		read -ra words <<<"$command"
		"${words[@]}" >alone
		count "${words[@]}" | cmp alone -
		holds '.engine == "count" and (.regions[0].events.instructions | .total > 1e6 and .marks == [])'
	done
}

@test "1% more work fails a gate of 0.5% from one run a side" {
	run -1 perforate compare --count -r all_steps --fail-if 'instructions>0.5%' -- \
		"$(program workload)" 10 0 10000 ::: "$(program workload)" 10 0 10100
	says one_step
	perforate compare --count -r all_steps --fail-if 'instructions>0%' -- \
		"$(program workload)" 10 0 10000 ::: "$(program workload)" 10 0 10000
}

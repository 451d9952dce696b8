#!/usr/bin/env bats
# The call graph of --count, against the single-stepping oracle, callgrind, and what testdata/call_graph.c does.
# shellcheck disable=SC2016 # These are jq's variables.
load helpers

setup() {
	need_x86 'counting by translation'
	cd "$BATS_TEST_TMPDIR" || return
}

count() {
	env -i "$PERFORATE" -q --count -o out.json "$@"
}

# graph FILTER: in the first region, f(NAME) is a function, and burns(NAME) the calls of burn that its cost holds.
graph() {
	holds 'def f($n): .regions[0].functions[] | select(.name == $n); def burns($n): f($n).inclusive / 2002 | floor;
		def callers($n): f($n).callers | map({ (.name): .calls }) | add; '"$1"
}

# equals_stepping PROGRAM ARG FUNCTION...: their inclusive costs in out.json.
equals_stepping() {
	local function
	for function in "${@:3}"; do
		env -i "$BUILD/step_counter" "$(address_of "$1" "$function")" "$1" "$2" 2>expected
		graph "f(\"$function\").inclusive == $(cat expected)[0]"
	done
}

@test "inclusive costs equal single-stepping, through recursion, tail calls and lazily bound stubs" {
	compile graph call_graph.c -no-pie -Wl,-z,lazy
	for region in '' '-r plain' '-r plain -r pong -r compare'; do
		# shellcheck disable=SC2086
		count $region ./graph plain
		graph 'callers("ping") == { plain: 1, pong: 3 } and callers("afterwards") == { pong: 3, hand_on: 1 } and
			callers("qsort") == { sort: 1 } and callers("qsort@plt") == { sort: 1 } and f("plain").calls == 1'
		graph 'f("burn") | .calls == 8 and ([.callers[].inclusive] | add) == .inclusive'
		[ -z "$region" ] || graph 'f("plain").inclusive == .regions[0].events.instructions.total'
	done
	equals_stepping ./graph plain ping pong hand_on sort
}

@test "an exception ends the calls that it passes" {
	need g++
	printf '%s\n' 'extern "C" { [[gnu::noipa]] void thrower(int n) { if (!n) throw 1; thrower(n - 1); asm(""); }
		[[gnu::noipa]] void later() { asm("nop"); }
		[[gnu::noipa]] void catcher() { try { thrower(3); } catch (int) {} later(); asm(""); } }
		int main() { catcher(); later(); }' >throws.cc
	g++ -O2 -no-pie -o throws throws.cc
	count ./throws
	graph 'f("thrower").calls == 4 and (f("later").callers | map(.name) | sort) == ["catcher", "main"]'
	equals_stepping ./throws '' catcher
}

@test "so does longjmp" {
	count "$(program call_graph)" jumps
	graph 'callers("burn") == { dive: 15, jumps: 3 } and callers("dive") == { jumps: 3, dive: 12 } and burns("dive") == 15'
}

@test "a signal handler is called by what it interrupts, on any stack, and may jump out" {
	for region in '' '-r signals'; do
		# shellcheck disable=SC2086
		count $region "$(program call_graph)" signals
		graph 'callers("burn") == { handler: 4, interrupted: 2, signals: 4 } and f("handler").calls == 4 and burns("handler") == 4'
		graph 'burns("interrupted") | between(6; 7)'
	done
}

@test "each coroutine has its own calls" {
	for region in '' '-r coroutines'; do
		# shellcheck disable=SC2086
		count $region "$(program call_graph)" coroutines
		graph 'callers("burn") == { first_task: 3, afterwards: 3, coroutines: 8 } and callers("afterwards") == { second_task: 3 }'
		graph '[burns("first_task", "second_task")] == [3, 3] and (burns("coroutines") | between(8; 10))'
		graph '.regions[0].callers_are_missing != true'
	done
}

@test "a thread begins with no caller, and a forked child with its parent's" {
	count "$(program call_graph)" others
	graph 'callers("burn") == { run_thread: 3, afterwards: 1 } and callers("afterwards") == { others: 1 }'
	run -0 perforate annotate --format folded out.json
	says 'main;others;afterwards;burn 2002'
}

@test "beyond the bound on contexts, calls and inclusive costs stay exact, and the cut is reported" {
	count -r orders "$(program call_graph)" orders
	# One of nine, followed by any order of any of the others: the sum of 8!/k! has 109,601 of those.
	graph '[f("step\(range(9))").calls] | all(. == 109601)'
	graph '[f("step\(range(9))").inclusive] | unique | length == 1'
	graph 'f("orders").inclusive == .regions[0].events.instructions.total and .regions[0].contexts_are_cut'
	count "$(program call_graph)" orders-beside
	graph 'callers("afterwards") == { wait_twice: 1 } and f("run_waiter").inclusive > f("wait_twice").inclusive'
	graph 'f("wait_twice") | .calls == 1 and (.inclusive | between(2002; 100000))'
}

@test "inclusive costs of a real program are within 0.5% of callgrind's" {
	need valgrind
	need sqlite3
	query='with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000) select sum(i * i % 7) from n'
	# Valgrind hides AVX-512, and the C library would choose other code.
	export GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW
	valgrind -q --tool=callgrind --callgrind-out-file=peer sqlite3 :memory: "$query"
	callgrind_annotate --inclusive=yes peer | tr -d , >listed
	perforate -q --count -o out.json sqlite3 :memory: "$query"
	for function in sqlite3_step sqlite3VdbeExec sqlite3BtreeInsert sqlite3BtreeDelete; do
		expected=$(awk -v name=":$function " 'index($0, name) && !seen++ { print $1 }' listed)
		graph "f(\"$function\").inclusive / $expected | between(0.995; 1.005)"
	done
}

@test "Go's signals for preemption all arrive, and the thread gets on between them" {
	need go
	go build -o collections "$DATA/collections.go"
	run -0 perforate -q --count -o out.json ./collections
	[ "$output" = collected ]
	# A thread that made no progress would get hundreds of signals for each preemption.
	graph '([f("runtime.asyncPreempt2").calls] | max) as $n | $n >= 10 and f("runtime.doSigPreempt").calls < 30 * $n'
}

@test "calls on goroutines and coroutines are counted with no stop" {
	need go
	need_stubs
	go build -o goroutines "$ROOT/scripts/bench/go_calls.go"
	count -r main.step ./goroutines 100 >printed
	read -r calls _ <printed
	# The runtime preempts a few calls with a signal, whose handler counts.
	holds "r(\"main.step\") | .calls == $calls and .trapped_crossings < .calls / 10 and (.events.instructions | .min == .p99)"
	compile hot_calls ../scripts/bench/hot_calls.c
	count -r parent -r leaf1 ./hot_calls coroutine 100 >printed
	read -r calls _ <printed
	holds "r(\"parent\") | .calls == $calls / 4 and .trapped_crossings < .calls / 10 and (.events.instructions | .min == .max)"
}

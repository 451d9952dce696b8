# shellcheck shell=bash
# What a probed call costs, in small programs of each shape.
: "${perforate:?}" "${root:?}"

probed="$perforate -q -o calls.json"
uftrace='uftrace record --no-libcall'

bench_shapes() {
	build hot_calls
	usable uftrace record --no-libcall -P leaf1 ./hot_calls one 1 || return 0
	run_rows shapes 'one seven nested coroutine go wakeups throws clocks' "$@"
}

# against_uftrace TITLE SHAPE TARGET FUNCTION...
against_uftrace() {
	local alone peer ours command="./hot_calls $2 100"
	echo "$1, against uftrace"
	read -r alone peer ours < <(self_timed "$command" "$uftrace $(printf -- '-P %s ' "${@:4}") $command" \
		"$probed $(printf -- '-r %s ' "${@:4}") $command")
	row 'a call alone' ns "$alone" "$peer"
	row uftrace ns "$peer" "$peer"
	row perforate ns "$ours" "$peer" "target: $3"
}

shapes_one() {
	against_uftrace 'One function, back to back' one '0.5x at most' leaf1
}

shapes_seven() {
	against_uftrace 'Seven functions in turn' seven '0.5x at most' leaf{1..7}
}

shapes_nested() {
	against_uftrace 'One function that calls three' nested '0.5x at most' parent leaf{1..3}
}

shapes_coroutine() {
	against_uftrace "One function that calls three, on a coroutine's stack" coroutine 'under 1x' parent leaf{1..3}
}

shapes_go() {
	local alone in_c ours
	echo 'A Go function, which uftrace cannot probe, against a probed C function'
	usable go version || return 0
	build go_calls
	read -r alone in_c ours < <(self_timed './go_calls 100' "$probed -r leaf1 ./hot_calls one 100" "$probed -r main.step ./go_calls 100")
	row 'a call alone' ns "$alone" "$in_c"
	row 'perforate, in C' ns "$in_c" "$in_c"
	row 'perforate, in Go' ns "$ours" "$in_c" 'target: 3x at most'
}

shapes_wakeups() {
	local alone peer ours time_only command='./wakeups 100'
	echo 'A handler after each blocking read, two threads on one core, against running alone'
	build wakeups
	read -r alone peer ours time_only < <(self_timed "$command" "$uftrace -P handle $command" "$probed -r handle $command" \
		"$probed -e time -r handle $command")
	row 'a round alone' us "$alone / 1e3" "$alone / 1e3"
	row uftrace us "$peer / 1e3" "$alone / 1e3"
	row 'perforate, default events' us "$ours / 1e3" "$alone / 1e3" 'target: 1.75x at most'
	row 'perforate -e time' us "$time_only / 1e3" "$alone / 1e3" 'target: 1.1x at most'
}

shapes_throws() {
	local alone peer ours command='./throws 100'
	echo 'A function that throws, against running alone'
	build throws
	read -r alone peer ours < <(self_timed "$command" "$uftrace -P thrower $command" "$probed -r thrower $command")
	row 'a call alone' us "$alone / 1e3" "$alone / 1e3"
	row uftrace us "$peer / 1e3" "$alone / 1e3"
	row perforate us "$ours / 1e3" "$alone / 1e3" 'target: 1.5x at most'
}

shapes_clocks() {
	local clocks ours time_only
	echo 'One function, against two fenced clock reads'
	read -r clocks ours time_only < <(self_timed './hot_calls clocks 100' "$probed -r leaf1 ./hot_calls one 100" \
		"$probed -e time -r leaf1 ./hot_calls one 100")
	row 'the clock reads' ns "$clocks" "$clocks"
	row 'perforate, default events' ns "$ours" "$clocks" 'aim: 1.25x'
	row 'perforate -e time' ns "$time_only" "$clocks"
}

bench_jumps() {
	build hot_calls
	run_rows jumps 'faults threads busy regions readings' "$@"
}

jumps_faults() {
	local peer ours
	echo 'A call, against uftrace when it reads page faults too'
	usable uftrace record --no-libcall -P leaf1 ./hot_calls one 1 || return 0
	read -r peer ours < <(self_timed "$uftrace -P leaf1 -T leaf1@read=page-fault ./hot_calls one 100" "$probed -r leaf1 ./hot_calls one 100")
	row 'perforate, default events' ns "$ours" "$peer" 'target: 0.05x at most'
}

jumps_threads() {
	local one two
	echo 'A call on each of two threads, against one thread'
	read -r one two < <(self_timed "$probed -r leaf1 ./hot_calls one 100" "$probed -r leaf1 ./hot_calls one 100 2")
	row perforate ns "$two" "$one" 'target: 1.3x at most'
}

jumps_busy() {
	local idle busy
	echo 'A call with all cores busy, against an idle machine'
	idle=$(self_timed "$probed -r leaf1 ./hot_calls one 100")
	./hot_calls clocks 60000 "$(nproc)" &
	busy=$(self_timed "$probed -r leaf1 ./hot_calls one 100")
	kill $!
	row perforate ns "$busy" "$idle" 'target: under 10x'
}

jumps_regions() {
	local one all
	echo 'A call among 5,000 regions, against a call of the only one'
	seq 5000 | awk '{ printf "void f%d(void) {}\n", $1; list = list "f" $1 "," }
		END { print "void (*all[])(void) = {" list "}; int atoi(const char *);"
		print "int main(int n, char **v) { for (int i = 0, k = atoi(v[2]); i < atoi(v[1]); i++) all[i % k](); }" }' >many.c
	cc -o many many.c
	read -r one all < <(per_call 25000 3 "$perforate -q --engine=trap -r f1 ./many CALLS 1" "$perforate -q --engine=trap -r f*@many ./many CALLS 5000")
	row 'with --engine=trap' us "$all" "$one" 'target: the same'
	read -r one all < <(per_call 10000000 3 "$perforate -q -r f1 ./many CALLS 1" "$perforate -q -r f*@many ./many CALLS 5000")
	row 'with jumps' ns "$all * 1e3" "$one * 1e3"
}

# reading FUNCTION SHAPE: the mean nanoseconds of a call that perforate reports. The program's output goes to `own`.
reading() {
	"$perforate" -q -r "$1" -o reading.json ./hot_calls "$2" 200 >own
	jq '.regions[0] | .events.time.total / .calls' reading.json
}

jumps_readings() {
	echo 'What perforate reports, against the time that the program measures'
	row 'an empty function' ns "$(reading leaf1 one)" 20 'target: under 20 ns (1x)'
	row 'a spin of 10 us' ns "$(reading spin spin)" "$(cut -d' ' -f2 own)" 'target: within 2%'
}

bench_traps() {
	local bare ours time_only probes='uprobe:./workload:one_step { @s[tid] = nsecs } uretprobe:./workload:one_step { @t = hist(nsecs - @s[tid]) }'
	build bare_stops workload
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

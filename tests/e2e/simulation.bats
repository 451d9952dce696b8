#!/usr/bin/env bats
# --simulate, against cachegrind and counts that are derived by hand.
load helpers

setup() {
	need_x86 'the simulation'
	cd "$BATS_TEST_TMPDIR" || return
}

KEYS='.sim_loads, .sim_stores, .sim_l1i_misses, .sim_l1d_misses, .sim_ll_misses, .sim_branch_misses'
EVENTS='.events | .["sim-loads", "sim-stores", "sim-l1i-misses", "sim-l1d-misses", "sim-ll-misses", "sim-branch-misses"].total'

# Simulates into out.json, and checks that each region's functions add up to its totals.
simulate() {
	rm -f out.json
	perforate -q --simulate -o out.json "$@" || return
	holds ".regions[] | select(.calls > 0) | ([.functions[] | [$KEYS, .sim_cycles]] | transpose | map(add)) ==
		[($EVENTS), .events[\"sim-cycles\"].total]"
}

# cachegrind L1I L1D LL COMMAND...: prints an object with each function's counts, in the order of $KEYS. The last three
# flags keep it from dropping loads and merging branches.
cachegrind() {
	valgrind --tool=cachegrind --cache-sim=yes --branch-sim=yes --I1="$1" --D1="$2" --LL="$3" --log-file=valgrind.log \
		--cachegrind-out-file=cachegrind.out --vex-guest-chase=no --px-default=allregs-at-each-insn \
		--px-file-backed=allregs-at-each-insn "${@:4}" >/dev/null || return
	awk '/^fn=/ { name = substr($0, 4) } /^[0-9]/ { print name "\t[" $5 "," $8 "," $3 "," $6 + $9 "," $4 + $7 + $10 "," $12 + $14 "]" }' \
		cachegrind.out | jq -Rnc '[inputs | split("\t")] | group_by(.[0]) |
			map({ key: .[0][0] | sub("^\\(below main\\)$"; "_start"), value: map(.[1] | fromjson) | transpose | map(add) }) | from_entries'
}

DEFAULT_CACHES=('32768,8,64' '32768,8,64' '8388608,16,64')
BY_FUNCTION="(.regions[0].functions | map({ key: .name, value: [$KEYS] }) | from_entries)"

@test "each function's misses equal cachegrind's, and so do those of regions" {
	need valgrind
	gcc -static -nostdlib -o misses "$DATA/misses.S"
	expected=$(cachegrind "${DEFAULT_CACHES[@]}" ./misses)
	simulate ./misses
	holds "$BY_FUNCTION == $expected and ($expected | length == 8 and .long_code[2] > 5000 and .switches[5] > 5000)"
	# A region finds the caches as the program left them, whether or not its crossings are stops.
	for options in '' '-e +page-faults'; do
		[ -z "$options" ] || machine_has counters || continue
		# shellcheck disable=SC2086
		simulate $options -r scattered -r forms -r long_code -r second ./misses
		holds ".regions[] | [$EVENTS] == ${expected}[.name]"
	done
}

@test "misses equal cachegrind's with other caches, and in rep instructions" {
	need valgrind
	gcc -static -nostdlib -DSTRINGS -o misses "$DATA/misses.S"
	for caches in '49152,12,64 49152,12,64 1048576,4,64' '1024,1,32 4096,1,32 65536,2,32' '512,2,128 8192,2,128 786432,3,128'; do
		IFS=' ,' read -r -a n <<<"$caches"
		# shellcheck disable=SC2086
		expected=$(cachegrind $caches ./misses)
		simulate --caches "l1i=${n[0]}:${n[1]},l1d=${n[3]}:${n[4]},ll=${n[6]}:${n[7]},line=${n[2]}" ./misses
		holds "($BY_FUNCTION | .strings |= .[:5]) == ($expected | .strings |= .[:5])"
	done
}

@test "misses equal cachegrind's in hot code whose accesses share registers and lines" {
	need valgrind
	gcc -static -nostdlib -DROUNDS=400000 -DOWN_STACK -o phases "$DATA/phases.S"
	for caches in '32768,8,64 32768,8,64 8388608,16,64' '128,1,64 512,2,64 65536,2,64' '64,2,32 256,8,32 8192,2,32'; do
		IFS=' ,' read -r -a n <<<"$caches"
		# shellcheck disable=SC2086
		expected=$(cachegrind $caches ./phases)
		simulate --caches "l1i=${n[0]}:${n[1]},l1d=${n[3]}:${n[4]},ll=${n[6]}:${n[7]},line=${n[2]}" ./phases
		holds "$BY_FUNCTION == $expected and ${expected}.step[3] > 100000"
	done
}

@test "a real program is within 2% of cachegrind, and the same on every run" {
	need valgrind
	seq 40000 >numbers
	expected=$(cachegrind "${DEFAULT_CACHES[@]}" gzip -c numbers | jq -c '[.[]] | transpose | map(add)')
	simulate gzip -c numbers >/dev/null
	# Valgrind loads a library of its own, which shows in the few misses of code and of the last level.
	holds "[.regions[0] | $EVENTS] | [., $expected] | transpose[0, 1, 3, 5] | .[0] / .[1] | between(0.98; 1.02)"
	first=$(jq -c '.regions[0].functions' out.json)
	simulate gzip -c numbers >/dev/null
	[ "$(jq -c '.regions[0].functions' out.json)" = "$first" ]
}

@test "gathers, scatters and AVX-512 access the lines that their masks and displacements say" {
	grep -qw avx2 /proc/cpuinfo || skip_for_machine 'the CPU lacks AVX2'
	accesses='[.sim_loads, .sim_stores, .sim_l1d_misses]'
	gcc -static -nostdlib -o lanes "$DATA/lanes.S"
	simulate -r gather ./lanes
	holds "r(\"gather\").functions[0] | $accesses == [5, 0, 4]"
	machine_has avx512 || return 0
	gcc -static -nostdlib -DAVX512 -o lanes "$DATA/lanes.S"
	simulate -r scatter -r gather_wide -r whole_lines ./lanes
	holds "[r(\"scatter\", \"gather_wide\", \"whole_lines\").functions[0] | $accesses] == [[1, 11, 5], [9, 0, 4], [4, 2, 3]]"
}

@test "sim-cycles follows its formula" {
	gcc -static -nostdlib -o costs "$DATA/costs.S"
	simulate -r slow -r scan -r jump_about ./costs
	# A line of code that has not been fetched before costs 20 + 150.
	holds 'r("slow").events["sim-cycles"].total == 170 + 13 + 20 + 20 + 30 + 300 + (30 + 4096 / 16) + (30 + 10 * 4)'
	holds 'r("scan").events["sim-cycles"].total == 10 * 170 + 101 + (20 + 150) + 99 * (2 + 8)'
	holds 'r("jump_about").events["sim-cycles"].total == 10 * 170 + 101 + 100 * (20 + 150)'
}

@test "a forked child has its parent's caches, and a new thread or program has empty ones" {
	simulate -r 'read_*' "$(program warmth)"
	# Their code, and their stack, may miss a few times too.
	holds 'r("read_in_writer", "read_in_child").events["sim-ll-misses"].total < 4'
	holds 'r("read_in_thread", "read_after_exec").events["sim-ll-misses"].total | between(2048; 2052)'
	holds '.regions[].events | .["sim-loads"].total == 2049 and (.["sim-l1d-misses"].total | between(2048; 2052))'
}

@test "busy threads have their own misses, with CPUs to spare for the caches and without" {
	export LD_BIND_NOW=1 # Otherwise the threads race to bind usleep.
	# A pass loads each line and its return address, which the lines have pushed out of the first level.
	reads='.name == "read_lines" and .calls == 4000 and .sim_loads == 4000 * 2049 and .sim_l1d_misses == 4000 * 2049 and
		(.sim_ll_misses | between(4 * 2048; 4 * 2050))'
	for regions in '' '-r scan' '-r read_lines'; do
		# shellcheck disable=SC2086
		simulate $regions "$(program scanners)"
		holds ".regions[0].functions[0] | $reads"
	done
	# The crossings of coroutines are replayed in the order of their times, so one thread's replay waits for another's.
	simulate -r read_lines "$(program scanners)" coroutines
	holds '.regions[0].events["sim-l1d-misses"] | .total == 4000 * 2049 and .min == 2049'
	simulate -r scan "$(program scanners)"
	holds '.regions[0].functions[] | select(.name == "fill") | .sim_stores == 40 * 64'
	taskset -c "$(one_cpu)" "$PERFORATE" -q --simulate -r scan -o alone.json "$(program scanners)"
	[ "$(jq -c '.regions[0].functions[0]' out.json)" = "$(jq -c '.regions[0].functions[0]' alone.json)" ]
}

@test "random programs compute the same, and make the same accesses under signals" {
	accesses='[.regions[0].functions[] | select(.name | startswith("maze")) | [.name, .instructions, .sim_loads, .sim_stores]]'
	for seed in ${SEEDS:-1 2 3}; do
		awk -v seed="$seed" -v bmi="$(grep -cw bmi2 /proc/cpuinfo)" -f "$DATA/maze.awk" >maze.s
		compile maze maze_walker.c maze.s -static
		./maze 2000 >alone
		simulate -r maze ./maze 2000 >simulated
		cmp alone simulated
		holds "$accesses | length > 1 and all(.[2] > 0)"
		expected=$(jq -c "$accesses" out.json)
		for regions in '' '-r maze -r maze3'; do
			# shellcheck disable=SC2086
			simulate $regions ./maze 2000 200 >simulated
			cmp alone simulated
			holds "$accesses == $expected"
		done
	done
}

@test "sim-cycles picks the faster kernel of each pair" {
	simulate -r 'fast_*' -r 'slow_*' "$(program pairs)" 1 >names
	[ "$(wc -l <names)" -ge 12 ]
	while read -r name _; do
		holds "r(\"fast_$name\").events[\"sim-cycles\"].total < r(\"slow_$name\").events[\"sim-cycles\"].total"
	done <names
}

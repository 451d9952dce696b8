# shellcheck shell=bash
# What it costs to get the probes in place.
: "${perforate:?}" "${root:?}"

bench_setup() {
	run_rows setup 'functions exec' "$@"
}

setup_functions() {
	local few many small large
	many=$(scaled 75000)
	few=$((many / 5))
	echo 'A run that ends at once, with a region on every function'
	build "crowd$few" "crowd$many"
	read -r small large < <(seconds "${ROUNDS:-1}" 1 "$perforate -q -r library::* ./crowd$few" "$perforate -q -r library::* ./crowd$many")
	row "$many functions, against 3 s" s "$large" 3 'target: under 1x for 75,000'
	row "against $few functions" s "$large" "$small" 'target: 5x, which is linear'
}

setup_exec() {
	local alone without with
	echo 'The time added to each child that a shell executes, against 2 ms'
	build workload
	# shellcheck disable=SC2016 # The script's own arguments.
	echo './workload 1 0 0; count=$1; shift; while [ $((count -= 1)) -ge 0 ]; do "$@"; done' >children.sh
	read -r alone without with < <(per_call 100 "${ROUNDS:-3}" 'sh children.sh CALLS /bin/true' \
		"$perforate -q -r one_step sh children.sh CALLS /bin/true" "$perforate -q -r one_step sh children.sh CALLS ./workload 1 0 0")
	row 'a child without the region' ms "($without - $alone) / 1e3" 2 'target: 1x at most'
	row 'a child that calls it once' ms "($with - $alone) / 1e3" 2
}

bench_startup() {
	local perf region whole alone
	build workload
	echo 'A small program from start to end, against perf stat'
	usable perf stat true || return 0
	read -r perf region whole alone < <(seconds 10 10 'perf stat ./workload 1 0 0' "$perforate -r one_step ./workload 1 0 0" \
		"$perforate ./workload 1 0 0" './workload 1 0 0')
	row 'perf stat' ms "$perf * 1e3" "$perf * 1e3"
	row 'perforate -r one_step' ms "$region * 1e3" "$perf * 1e3" 'target: 0.5x at most'
	row 'perforate, whole run' ms "$whole * 1e3" "$perf * 1e3"
	row 'the program alone' ms "$alone * 1e3" "$perf * 1e3"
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

#!/usr/bin/env bats
# Code that is not where, or not what, the loader said: deleted, moved, relocated, copied or mapped again.
load helpers

MODES=(--engine=auto --engine=trap --count)

# library OUTPUT [FLAG...]
library() {
	compile "$1" mapped_library.c -shared -fpic "${@:2}"
}

# in_each_mode REGION FILTER ARGUMENT...: the program prints what it does alone, and FILTER holds for the region.
in_each_mode() {
	local mode alone
	alone=$("$(program mapped)" "${@:3}")
	for mode in "${MODES[@]}"; do
		rm -f out.json
		prints "$alone" perforate -q "$mode" -o out.json -r "$1" "$(program mapped)" "${@:3}"
		holds "r(\"$1\") | $2" || fail "with $mode"
	done
}

whole() {
	echo ".calls == $1 and (.events.time.marks | index(\"partial\") | not)"
}

partial() {
	echo "(.events.time.marks | index(\"partial\")) and any(.notes[]; contains(\"$1\"))"
}

# Root can open a deleted file through /proc/PID/map_files, so these tests do without its capabilities.
unprivileged() {
	if [ "$(id -u)" = 0 ]; then setpriv --bounding-set=-all --inh-caps=-all "$@"; else "$@"; fi
}

# attach_to REGION MODE ARGUMENT...: measures the calls that the program makes when it is told to.
attach_to() {
	rm -f ready go pid out.json
	# shellcheck disable=SC2016 # The inner shell expands these.
	unprivileged sh -c 'echo $$ >pid; exec "$@"' sh "$(program mapped)" "${@:3}" serve >/dev/null 3>&- &
	local server=$!
	eventually test -e ready
	unprivileged "$PERFORATE" "$2" -o out.json -r "$1" -p "$(<pid)" 2>messages 3>&- &
	local tracer=$!
	eventually has_probes "$(<pid)"
	touch go
	wait $server
	wait $tracer
}

# perforate has mapped its own code there, and has let the process run again.
has_probes() {
	[ "$(grep -cE 'r-xp 0+ 00:00 0 *$' "/proc/$1/maps")" -ge 2 ] && grep -E '^State:.S' "/proc/$1/status" >/dev/null
}

@test "a library that is deleted once it is loaded keeps its probes" {
	for mode in "${MODES[@]}"; do
		library gone.so
		run -0 unprivileged "$PERFORATE" -q "$mode" -o out.json -r tally "$(program mapped)" deleted ./gone.so
		[ "${lines[-1]}" = 40 ]
		holds "r(\"tally\") | $(whole 40)"
	done
}

@test "a library that was deleted before perforate saw it is read from memory" {
	need_machine attach
	for mode in "${MODES[@]}"; do
		library gone.so
		attach_to churn "$mode" deleted ./gone.so
		holds "r(\"churn\") | $(whole 25)"
		holds 'any(.notes[]; contains("gone.so has been deleted or replaced, so it was read from memory"))'
	done
	library gone.so
	run -0 unprivileged "$PERFORATE" hot -o out.json "$(program mapped)" deleted ./gone.so spin
	sampled 'self("churn") > 0.5'
}

@test "code that is moved to anonymous memory at its address keeps its probes" {
	in_each_mode scramble "$(whole 40)" moved
}

@test "code that was moved before perforate saw it has its names" {
	run -0 perforate hot -o out.json "$(program mapped)" moved spin
	sampled 'self("spin") > 0.5'
	need_machine attach
	for mode in "${MODES[@]}"; do
		attach_to spin "$mode" moved
		holds "r(\"spin\") | $(whole 25)"
	done
}

@test "code that is read again from its file is marked" {
	in_each_mode scramble "$(partial 'reloaded its code from the file')" moved from-file
}

@test "a text relocation in a probed instruction is applied" {
	need_x86
	library relocated.so -fno-pic -mcmodel=large -Wl,-z,notext
	readelf -d relocated.so | grep TEXTREL >/dev/null
	in_each_mode tally "$(whole 40)" load ./relocated.so
}

@test "a library is measured at whatever address it asks for" {
	for address in 0x200000 0x7fe00000 0x4000000000; do
		library placed.so -Wl,-Ttext-segment=$address
		in_each_mode tally "$(whole 40)" load ./placed.so
	done
}

@test "calls through a second mapping of a file are counted" {
	in_each_mode scramble "$(whole 40)" second
}

@test "a second mapping that cannot be probed, or was not seen being made, is marked" {
	in_each_mode scramble "$(partial 'in a shared mapping')" shared
	in_each_mode scramble "$(partial 'mapped its code a second time')" unseen
}

@test "a copy of probed code at another address runs, and is marked" {
	in_each_mode scramble "$(partial 'ran a copy of its code')" copied
	library near.so
	in_each_mode blend "$(partial 'ran a copy of its code')" copied-function ./near.so
}

@test "a library that takes the place of a closed one is measured" {
	library turn1.so
	for i in {2..5}; do cp turn1.so "turn$i.so"; done
	in_each_mode tally "$(whole 240)" in-turn ./turn?.so ./turn1.so
}

@test "a dlopen does not look at the files that were loaded before" {
	need strace
	library first.so
	for i in {1..20}; do cp first.so "later$i.so"; done
	for mode in "${MODES[@]}"; do
		ASAN_OPTIONS=detect_leaks=0 strace -o one -e trace=%file \
			"$PERFORATE" -q "$mode" -r tally "$(program mapped)" load ./first.so
		ASAN_OPTIONS=detect_leaks=0 strace -o many -e trace=%file \
			"$PERFORATE" -q "$mode" -o out.json -r tally "$(program mapped)" load ./first.so ./later*.so
		counted tally $((21 * 40))
		prints "$(grep -c '/first.so"' one)" grep -c '/first.so"' many
	done
}

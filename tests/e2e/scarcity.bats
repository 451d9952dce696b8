#!/usr/bin/env bats
# Too few descriptors, too little locked memory or disk, and readers that are slow or gone: the cause is named, and what
# was measured is kept.
# shellcheck disable=SC2030,SC2031 # Each test has its own AMOUNT.
load helpers

WAYS=(--engine=trap --engine=patch --count hot)

# limited 'ULIMIT OPTIONS' COMMAND...
limited() {
	(
		# shellcheck disable=SC2086 # They are several words.
		ulimit $1
		"${@:2}"
	)
}

# Runs a script in a mount namespace where `disk` holds 64 KB.
on_small_disk() {
	mkdir -p disk
	timeout --signal=KILL 120 unshare -rm sh -c "mount -t tmpfs -o size=64k none disk && { $1; }"
}

need_small_disk() {
	on_small_disk true 2>/dev/null || skip_for_machine 'mount namespaces are not permitted'
}

@test "with more threads than descriptors, signals, children and libraries are still followed" {
	need_counters
	for way in "${WAYS[@]}"; do
		options=(-e page-faults)
		[ "$way" != hot ] || options=(--sampler=ptrace)
		AMOUNT=60 run -0 limited '-n 48' perforate "$way" "${options[@]}" -r work -r ilogb@libm.so -o out.json \
			"$(program strain)" crowd
		counted work $((60 * 13 + 3))
		counted ilogb@libm.so 1
		# A thread that reads its counters itself needs no descriptor for them.
		if [ "$way" = --engine=patch ] && machine_has stubs; then
			holds 'faults("work") | .total != null and .marks == []'
			continue
		fi
		says 'ulimit -n'
		[ "$way" = hot ] || holds 'faults("work") | .total == null or (.marks | index("partial"))'
	done
}

@test "with more children than descriptors, all calls are counted" {
	for way in "${WAYS[@]}"; do
		AMOUNT=60 limited '-n 48' perforate "$way" -q -r work -o out.json "$(program strain)" brood
		counted work $((60 * 12))
	done
}

@test "with hardly any descriptors, the program is not started" {
	AMOUNT=1 run -125 limited '-n 14' perforate -r work "$(program strain)" deep
	says 'Too many open files' 'ulimit -n'
	[ "${#lines[@]}" = 2 ]
}

@test "without locked memory, calls are still counted" {
	need_counters
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" -ge 0 ] || skip_for_machine 'locked memory is not limited'
	need_machine unprivileged-counters
	# Each user may lock this much for each CPU besides, and a thread's counters take more than 8 KB.
	threads=$(($(cat /proc/sys/kernel/perf_event_mlock_kb) * $(getconf _NPROCESSORS_ONLN) / 8))
	[ $threads -le 600 ] || skip_for_machine 'with so many CPUs, it would take too many threads'
	AMOUNT=$threads CALLS=$threads limited '-l 0' as_ordinary_user -V --engine=patch -e page-faults -r work -o - \
		/proc/self/fd/7 crowd 7<"$(program strain)" >both 2>errors
	sed 1d both >out.json
	counted work $((threads * (threads + 1) + 3))
	grep -q 'ulimit -l' errors
}

@test "the locked memory of threads that have ended goes back to the process that paid for it" {
	need_counters
	need_stubs
	# Only what a user locks beyond this much is charged to a process.
	threads=$(($(cat /proc/sys/kernel/perf_event_mlock_kb) * $(getconf _NPROCESSORS_ONLN) / 16 + 4))
	[ $threads -le 300 ] || skip_for_machine 'with so many CPUs, it would take too many threads'
	AMOUNT=$threads CALLS=1 run -0 perforate -q --engine=patch -e page-faults,task-clock -r work -o out.json \
		"$(program strain)" waves
	[ "$output" = 0 ]
}

@test "a full disk keeps the old file, and the table is shown even with -q" {
	need_small_disk
	run -125 on_small_disk "echo old >disk/out.json; cat /dev/zero >disk/rest 2>/dev/null
		'$PERFORATE' -q -r work -o disk/out.json -o out.json '$(program basic)'; status=\$?
		ls -A disk >listed; cp disk/out.json kept; exit \$status"
	says 'disk/out.json: No space left' 'make room' 'calls'
	counted work 3
	[ "$(cat kept)" = old ]
	[ "$(xargs <listed)" = 'out.json rest' ]
}

@test "a stream that fills the disk gives its room back to the profile" {
	need_small_disk
	for stream in '--timeline disk/calls' '--each -o disk/calls.csv'; do
		AMOUNT=4000 run -125 on_small_disk "'$PERFORATE' -r work -o disk/out.json $stream '$(program strain)' calls
			status=\$?; ls -A disk >listed; cp disk/out.json .; exit \$status"
		says 'No space left'
		counted work 4000
		[ "$(cat listed)" = out.json ]
	done
}

@test "a limit on the size of files is an error, and still a signal for the program" {
	for stream in '--timeline calls' '--each -o calls.csv'; do
		# shellcheck disable=SC2086 # They are several words.
		AMOUNT=4000 run -125 limited '-f 32' perforate -r work -o out.json $stream "$(program strain)" calls
		says 'File too large' 'ulimit -f'
		counted work 4000
		[ "$(ls -A)" = out.json ]
	done
	run -125 limited '-f 1' perforate report out.json -o copy.html
	says 'File too large'
	run -153 limited '-c 0 -f 1' perforate -q dd if=/dev/zero of=large bs=1k count=2
}

@test "a closed pipe does not cost the files" {
	mkfifo pipe
	# shellcheck disable=SC2094 # The reader is there only to let the writer open it.
	exec 7<>pipe 8>pipe 7<&-
	export AMOUNT=1000
	for stream in '--each --csv -o -' '--timeline -' '-o -'; do
		status=0
		# shellcheck disable=SC2086 # They are several words.
		perforate -r work $stream -o out.json "$(program strain)" calls >&8 2>errors || status=$?
		[ $status = 125 ]
		grep -q 'cannot write to stdout: Broken pipe' errors
		counted work 1000
		rm out.json
	done
	perforate --each -r work -o out.json "$(program strain)" calls 2>&8
	counted work 1000
	perforate report out.json -o copy.json >&8
	holds 'r("work").calls == 1000' copy.json
}

@test "a slow reader loses no row, while perforate's timer ticks" {
	export AMOUNT=4000
	perforate --count --each --csv -q -r work "$(program strain)" calls | { sleep 1 && grep -c '^work,'; } >rows
	[ "$(cat rows)" = 4000 ]
	perforate --count --each -q -r work "$(program strain)" calls 2>&1 | { sleep 1 && grep -c ' work$'; } >rows
	[ "$(cat rows)" = 4000 ]
}

#!/usr/bin/env bats
# Sampling. The judges are the program's own clock, its source, and perf record.
load helpers

hot() {
	perforate hot -q -o out.json "$@"
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	SAMPLERS=(ptrace)
	if machine_has counters; then SAMPLERS+=(perf); fi
}

has_true_shares() {
	MILLISECONDS=2000 hot --sampler "$1" --frequency 2000 "$(program shares)" thirds >truth.json
	for name in heavy medium light; do
		sampled "self(\"$name\") - $(jq ".$name" truth.json) | between(-0.03; 0.03)"
	done
	sampled '.samples.functions[0].name == "heavy" and total("main") > 0.98 and self("main") < 0.01'
}

@test "shares of 60, 30 and 10% are right within 3 points by perf_event" {
	need_counters
	has_true_shares perf
	sampled '.samples.method == "perf-event" and (.samples | .count + .lost | between(3000; 6000))'
}

@test "they are by the ptrace timer too" {
	has_true_shares ptrace
	sampled '.samples.method == "ptrace-timer"'
}

@test "where perf_event_open is refused, the timer takes over and says so" {
	run -0 "$(program forbid)" perf "$PERFORATE" hot -o out.json "$(program shares)" last
	says 'sampling with a ptrace timer, as perf_event_open was refused' 'by ptrace-timer' light
	sampled 'self("light") > 0.8'
	run -125 "$(program forbid)" perf "$PERFORATE" hot --sampler=perf true
	says 'perf_event_open was refused' --sampler=ptrace
}

@test "threads, handlers, libraries, the vDSO and children are unwound without frame pointers" {
	compile libshares.so shares.c -shared -fPIC -DFIXTURE_LIBRARY
	for sampler in "${SAMPLERS[@]}"; do
		MILLISECONDS=150 hot --sampler "$sampler" "$(program shares)" everywhere
		sampled 'self("heavy", "medium", "light", "in_library"), total("ask_time") | between(0.05; 0.4)'
		sampled 'stacks | any(test("main;everywhere;.*raise;.*handler;keep_calling;heavy$"))'
		sampled 'stacks | any(endswith(";in_thread;keep_calling;medium"))'
		sampled 'stacks | any(endswith("main;everywhere;keep_calling;in_library"))'
		sampled 'stacks | any(test("ask_time;clock_gettime.*@\\[vdso\\]$"))'
	done
	run -0 perforate report out.json
	says "@[vdso]'"
}

@test "--over keeps the samples of the slow calls alone, and says how many they were" {
	for each in "${SAMPLERS[@]/%/:patch}" ptrace:trap; do
		MILLISECONDS=100 hot --sampler "${each%:*}" --engine "${each#*:}" -r serve --over 90000us \
			"$(program shares)" uneven >times.txt
		# The program's own times have the probes' cost in them.
		sampled ".samples.slow_calls | between(2; $(jq -s 'map(select(. > 9e7)) | length' times.txt))"
		sampled '.samples.calls == 100 and .samples.over == 9e7 and r("serve").calls == 200'
		sampled 'total("heavy") > 0.85 and total("medium") == 0'
		sampled '.samples.slow_calls > 2 or total("light") == 0'
	done
	run -0 perforate report out.json out.json
	says "$((2 * $(jq .samples.slow_calls out.json))) of 200 calls took longer than 90.0 ms"
}

@test "--over says when no call was that slow, and needs a region and a time" {
	MILLISECONDS=1 run -0 perforate hot -o out.json -r serve --over 1h "$(program shares)" uneven
	says 'No call took longer than' 'of the 100 made'
	sampled '.samples | .count == 0 and .slow_calls == 0'
	run -125 perforate hot --over 5ns true
	says 'add -r SPEC'
	run -125 perforate hot -r main --over soon true
	says "--over: 'soon' is not a length of time"
}

@test "-r samples only inside a region, and shows no probes" {
	for sampler in "${SAMPLERS[@]}"; do
		for engine in patch trap; do
			MILLISECONDS=150 hot --sampler "$sampler" --engine "$engine" -F 4000 -r brief "$(program shares)" nested
			sampled '.samples.regions == ["brief"] and (.samples.functions | all(.no_spec | not))'
			sampled '.samples.count == 0 or (total("heavy") == 0 and total("medium") < 0.1)'
			used_engine $engine
			if [ $engine = patch ] && machine_has stubs; then
				sampled '.samples.count > 20 and total("brief") > 0.9 and self("light") > 0.6'
			else
				holds '.notes | any(contains("add samples"))'
			fi
		done
	done
}

@test "a call that outlasts the samples kept for it has them all" {
	need_counters
	MILLISECONDS=700 hot -F 10000 -r keep_calling "$(program shares)" last
	sampled '(.samples | .count + .lost > 5000) and self("light") > 0.9'
}

@test "the timer cuts no system call short" {
	MILLISECONDS=400 run -0 hot --sampler ptrace --kernel -F 5000 "$(program shares)" fragile
	[ "$output" = unharmed ]
	sampled '.samples.count > 100 and .samples.in_kernel'
}

@test "a sleeping program has next to no samples, and keeps its exit status" {
	for sampler in "${SAMPLERS[@]}"; do
		run -7 perforate hot --sampler "$sampler" -o out.json sh -c 'sleep 0.2; exit 7'
		says 'Only time on a CPU'
		sampled '.samples.count | below(30)'
	done
}

@test "threads that end before their first sample are reported, and seen at a higher frequency" {
	[ -r /proc/self/schedstat ] || skip_for_machine 'the kernel keeps no scheduler statistics'
	for sampler in "${SAMPLERS[@]}"; do
		run -0 perforate hot --sampler "$sampler" --frequency 500 -o out.json "$(program brief_threads)"
		says 'ended too soon to be sampled'
		# A thread may be charged for a pause of the machine.
		sampled '.samples | (.brief_threads | between(250; 301)) and .brief_time >= 3e5 * .brief_threads'
	done
	run -0 perforate report out.json
	says 'ended too soon to be sampled'
	run -0 perforate hot --frequency 10000 -o out.json "$(program brief_threads)"
	omits 'ended too soon'
	sampled '.samples.brief_threads == 0 and total("brief_work") > 0.3'
}

@test "a running process is sampled, measured, and left running" {
	need_machine attach
	MILLISECONDS=20000 "$(program shares)" last 3>&- &
	pid=$!
	eventually grep -q libc "/proc/$pid/maps"
	for sampler in "${SAMPLERS[@]}"; do
		hot --sampler "$sampler" -p "$pid" --duration 200ms --measure 1 || break
		cp out.json "$sampler.json"
	done
	tracer=$(awk '/TracerPid/ { print $2 }' "/proc/$pid/status")
	kill "$pid"
	[ "$tracer" = 0 ]
	for sampler in "${SAMPLERS[@]}"; do
		sampled 'self("light") > 0.8 and r("light").calls > 10' "$sampler.json"
	done
}

@test "--measure gives the hottest functions' exact calls, and rereads stdin" {
	echo thirds >mode
	MILLISECONDS=100 hot --measure 2 xargs "$(program shares)" <mode >truth
	[ "$(wc -l <truth)" = 2 ]
	sampled '[.regions[].name] == ["heavy", "medium"] and r("heavy").calls > 0 and r("heavy").calls == r("medium").calls'
}

saved() {
	cat <<-'JSON'
		{"format": "perforate-profile", "version": 1, "regions": [], "samples": {"method": "perf-event", "frequency": 1000, "lost": 5,
		 "functions": [{"name": "main", "file": "/p"}, {"name": "f(int; 'a')", "file": "/p"}, {"name": "0x10@p", "file": "/p"}],
		 "stacks": [{"frames": [0, 1, 1], "count": 300}, {"frames": [0, 1, 2], "count": 100}]}}
	JSON
}

@test "report shows, merges and folds saved samples" {
	saved >saved.json
	# 1.96 * sqrt(0.75 * 0.25 / 400) is 4.2 points.
	LC_ALL=C run -0 perforate report saved.json
	says '400 samples' "75.0% +- 4.2   100.0% +- 0.7   'f(int; '\\''a'\\'')'" '25.0% +- 4.2   0x10@p' '5 more samples were lost'
	perforate report -q saved.json saved.json -o out.json -o out.folded
	sampled '.samples | .count == 800 and .lost == 10 and (.stacks | length) == 2 and .functions[0].total == 800'
	diff - out.folded <<-'FOLDED'
		main;f(int: 'a');f(int: 'a') 600
		main;f(int: 'a');0x10@p 200
	FOLDED
	need_jsonschema
	/usr/bin/python3 -m jsonschema -i out.json "$ROOT/docs/profile.schema.json"
}

@test "without samples, folded stacks are the regions as they nest" {
	MILLISECONDS=20 perforate -q -r thirds -r heavy -o out.folded "$(program shares)" thirds
	[ "$(sed -E 's/ [1-9][0-9]*$//' out.folded | paste -sd' ')" = 'thirds thirds;heavy' ]
}

@test "damaged samples and wrong options are explained" {
	for damage in '.stacks[0].frames[1] = 3' '.stacks[0].frames = []' '.stacks[1].count = -1' '.functions[0] = 4' \
		'.functions = []' '.lost = "x"' '7'; do
		saved | jq ".samples |= ($damage)" >bad.json
		run -125 perforate report bad.json
		says 'bad.json is damaged: "samples"'
	done
	run -125 perforate hot
	says 'perforate hot ./prog'
	run -125 perforate hot -F 0 true
	says 'from 10 to 20000'
	run -125 perforate hot --sampler=dice true
	says 'auto, perf and ptrace'
	run -125 perforate hot -e page-faults true
	says 'add --measure'
	run -125 perforate hot -o out.csv true
	says 'csv has no place for samples'
	run -125 perforate hot --measure 1 -p 2147483647
	says 'add --duration'
}

# The function with most of perf's samples, as "FILE START". Functions are the ranges of the unwind tables.
top_by_perf() {
	perf record -q -N -e cpu-clock:u -F 4000 -o perf.data "$@" >/dev/null
	perf script -i perf.data --show-mmap-events -F ip,dso | python3 "$ROOT/tests/support/perf_top.py"
}

agrees_with_perf() {
	need "$1"
	need perf
	need python3
	need_counters
	read -r file start < <(top_by_perf "$@")
	hot -F 4000 "$@" >/dev/null
	name=$(jq -r '.samples.functions[0].name' out.json)
	sampled ".samples.functions[0].file == \"$file\""
	[ "$name" = "$start@${file##*/}" ] || nm -D "$file" | grep -E "^0*${start#0x} T $name(@|\$)" ||
		fail "perf's is at $start, and ours is $name"
	perforate -q -r "$name" -o out.json "$@" >/dev/null
	holds '.regions[0].calls > 0'
}

@test "the top entry of stripped zstd is perf record's, and works with -r" {
	need_stubs
	seq 1500000 >data
	agrees_with_perf zstd -7 -c data
}

@test "the top entry of stripped sqlite3 is perf record's, and works with -r" {
	agrees_with_perf sqlite3 :memory: \
		'with recursive n(x) as (select 1 union all select x + 1 from n where x < 600000) select sum(x * x % 7 + x * 3 % 11 - x / 5) from n'
}

#!/usr/bin/env bats
# Names from a perf map. The program writes the map, gives each function the same time, and prints its instructions.
load helpers

teardown() {
	[ ! -s printed ] || rm -f "/tmp/perf-$(head -1 printed).map"
}

# jit MODE PERFORATE_ARGUMENT...: into out.json, with the table and notices as $output.
jit() {
	teardown
	perforate "${@:2}" -o out.json "$(program jit)" "$1" >printed 2>said
	output=$(tr -s ' \n' ' ' <said)
}

sample() {
	MILLISECONDS=100 jit "$1" hot "${@:2}"
}

# has_instructions NAME STEP
has_instructions() {
	holds "[.regions[0].functions[] | select(.name == \"$1\").instructions] == [$(sed -n "$(($2 + 1))p" printed)]"
}

@test "hot names JIT code and unwinds through it, also by a map that is written at exit" {
	for each in at-once:auto at-exit:auto at-exit:ptrace; do
		sample "${each%:*}" --sampler "${each#*:}"
		sampled 'self("first", "second") | between(0.1; 0.9)'
		sampled 'total("main", "JS:*outer a.js:1") > 0.9'
		sampled 'stacks | any(endswith(";run;JS:*outer a.js:1;first"))'
		sampled '.samples.functions[] | select(.name == "first") | .no_spec and .file == "[jit]"'
		says 'first [jit]'
		omits --perf-basic-prof
	done
}

@test "a later line takes an address over, and a map may be written anew" {
	sample reused
	sampled 'self("first", "successor") > 0.1'
	sample rewritten
	sampled 'self("first", "moved") > 0.1'
}

@test "--count gives each JIT function its instructions" {
	need_x86
	for mode in at-once at-exit; do
		jit $mode --count -r run
		has_instructions first 1
		has_instructions second 2
		holds '.regions[0].functions[] | select(.name == "JS:*outer a.js:1") | .instructions == 10'
	done
	run -0 perforate annotate --function second out.json
	says 'second (made at run time)'
	jit no-map --count -r run
	says '(generated code)' --perf-basic-prof
}

@test "without a map, the row says which flags make one" {
	sample no-map
	says '(code without a file) A perf map would name it' --perf-basic-prof '-X perf' DumpPerfMapAtExit
	sampled 'self("(code without a file)") > 0.9 and total("main") > 0.9'
}

@test "bad lines and a half-written one are skipped, and names stay text" {
	sample damaged -o out.html -o out.folded
	says '\x1b[2J</script>;"\xff%s'
	sampled 'self("(code that the perf map lacks)") | between(0.1; 0.9)'
	run -1 grep -F -e $'\033' -e '[2J</script>' -e 'half writ' out.html
	run -1 grep -F $'\033' said out.folded
	is_x86 || return 0
	jit damaged --count -r run
	says '\x1b[2J'
	has_instructions '(code that the perf map lacks)' 2
	run -0 perforate compare out.json out.json
}

@test "a FIFO, a link and a stale file are not read, and of a huge one only the end is" {
	for each in 'fifo:not a regular file' 'linked:not a regular file' 'stale:older than the process'; do
		MILLISECONDS=20 jit "${each%:*}" hot
		says "was not used to name JIT code, as it is ${each#*:}"
		sampled 'total("first") == 0 and self("(code without a file)") > 0'
	done
	sample huge
	says 'is too large'
	sampled 'self("first") > 0'
	is_x86 || return 0
	jit fifo --count -r run
	says 'not a regular file'
}

@test "another user's map is not read" {
	touch owned
	if [ "$(id -u)" != 0 ] || ! chown 65534 owned; then skip_for_machine 'files cannot be given to another user'; fi
	MILLISECONDS=20 jit foreign hot
	says 'belongs to another user'
	sampled 'total("first") == 0'
}

@test "the map is found in the process's own mount and pid namespaces" {
	unshare -rmpf mount -t tmpfs none /tmp || skip_for_machine 'mount and pid namespaces are not permitted'
	cp "$(program jit)" .
	MILLISECONDS=50 perforate hot -q -o out.json \
		unshare -rmpf sh -c 'mount -t tmpfs none /tmp && exec ./jit at-exit' >inside
	prints 1 head -1 inside
	sampled 'self("first", "second") > 0.1'
}

@test "a running process's map is read" {
	MILLISECONDS=60000 "$(program jit)" at-once >printed 3>&- &
	pid=$!
	eventually grep -qs second "/tmp/perf-$pid.map"
	run perforate hot -o out.json -p $pid --duration 300ms
	kill $pid
	[ "$status" = 0 ]
	sampled 'self("first") > 0.9'
}

#!/usr/bin/env bats
# Sampling, on the guest's own clock. The judges are the program's clock and its source.
load guest

# hot MILLISECONDS ARGUMENT...
hot() {
	guest env MILLISECONDS="$1" perforate hot -q -F 4000 -o out.json "${@:2}" || return
	fetch_profile
}

@test "shares of 60, 30 and 10% are right within the error of a few hundred samples, by both samplers" {
	for sampler in perf ptrace; do
		hot 1 --sampler $sampler shares thirds >truth.json
		for name in heavy medium light; do
			# Four times the largest standard error.
			sampled "(self(\"$name\") - $(jq ".$name" truth.json)) * (.samples.count | sqrt) | between(-2; 2)"
		done
		sampled '.samples.count > 200 and total("main") > 0.95'
	done
}

@test "threads, handlers, libraries, the vDSO and children are unwound" {
	guest ln -s /bin/libshares.so .
	for sampler in perf ptrace; do
		hot 10 --sampler $sampler shares everywhere
		sampled 'stacks | any(test("main;everywhere;.*raise;.*handler;keep_calling;heavy$"))'
		sampled 'stacks | any(endswith(";in_thread;keep_calling;medium"))'
		sampled 'stacks | any(endswith("main;everywhere;keep_calling;in_library"))'
		sampled 'stacks | any(endswith("keep_calling;light"))'
		sampled 'stacks | any(test("ask_time;.*clock_gettime.*@\\[vdso\\]$"))'
	done
}

@test "-r samples only inside a region, and --measure counts the hottest function" {
	hot 1 -r medium shares thirds
	sampled '.samples.count > 50 and self("medium") > 0.95'
	hot 1 --measure 1 -e instructions shares thirds
	holds '[.regions[] | .name, .calls] == ["heavy", 1]'
}

@test "the timer cuts no system call short" {
	run -0 hot 30 --sampler ptrace --kernel shares fragile
	[ "$output" = unharmed ]
	sampled '.samples.functions | any(.name == "getrandom" or .name == "read")'
}

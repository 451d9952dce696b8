#!/usr/bin/env bats
# The tests' own tools: a broken perforate fails them, and only the machine can turn a test off.
load helpers

# tests/run, outside this run of bats.
runner() {
	env -i PATH="${PATH#"$BATS_LIBEXEC":}" STRICT_SKIPS="${STRICT:-}" "$ROOT/tests/run" "$@"
}

# write_tests BODY...: a file in a tree like ours, with a test for each body.
write_tests() {
	local body number=0
	mkdir -p tests/e2e
	ln -sfn "$ROOT/tests/support" tests/support
	{
		printf 'load %q\n' "$ROOT/tests/e2e/helpers"
		for body; do
			printf '@%s "number %d" {\n%s\n}\n' test $((++number)) "$body"
		done
	} >tests/e2e/made.bats
}

@test "with a perforate that always fails, the tests of stubs and of overwritten records fail, and do not skip" {
	need_x86 'part of those tests'
	need_stubs
	need_machine debug-registers
	mkdir broken
	printf '#!/bin/sh\nexit 125\n' | install /dev/stdin broken/perforate
	run -1 runner broken tests/e2e/{stubs,untrusted}.bats
	[[ ${lines[-1]} == '0 passed, '*' failed, '*' skipped' ]]
	# Only a missing tool, or strict seccomp, can still skip one.
	run -1 grep -vE 'is not installed|strict seccomp' <(grep -i '# skip' <<<"$output")
}

@test "in CI, a skip is a failure unless the machine explains it" {
	write_tests true 'skip_for_machine "it has no wings"' 'need no-such-tool' skip
	run -0 runner "$BUILD" "$PWD/tests/e2e/made.bats"
	[ "${lines[-1]}" = '1 passed, 0 failed, 3 skipped' ]
	STRICT=1 run -1 runner "$BUILD" "$PWD/tests/e2e/made.bats"
	says 'not because of the machine: no-such-tool is not installed'
	[ "${lines[-1]}" = '1 passed, 2 failed, 1 skipped' ]
}

@test "a question that the machine cannot answer fails the test" {
	write_tests 'need_machine wings' 'if machine_has wings; then true; fi'
	run -1 runner "$BUILD" "$PWD/tests/e2e/made.bats"
	[ "${lines[-1]}" = '0 passed, 2 failed, 0 skipped' ]
}

@test "a condition on what is missing does not hold, and no status is lost" {
	echo '{"regions": [{"name": "f", "calls": 2, "events": {"page-faults": {"total": 5}}}]}' >out.json
	holds 'r("f").calls | below(3)'
	counted f 2 5
	for condition in 'r("f").absent | below(3)' 'r("f").absent | between(0; 3)' 'r("f", "g").calls == 2' empty; do
		run -1 holds "$condition"
	done
	run -1 counted f 1 5
	run -1 holds true /dev/null
	run -1 prints '' false
	# shellcheck disable=SC2016 # That test expands it.
	write_tests 'false | true' 'text=$(false; true)'
	run -1 runner "$BUILD" "$PWD/tests/e2e/made.bats"
	[ "${lines[-1]}" = '0 passed, 2 failed, 0 skipped' ]
}

@test "the machine's answer about counters is perforate's too, also where they are refused" {
	if machine_has counters; then expected=0; else expected=125; fi
	run "-$expected" perforate -q -e page-faults true
	run -1 "$(program forbid)" perf "$PROGRAMS/machine" counters
	says 'Operation not permitted'
}

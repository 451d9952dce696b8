# shellcheck shell=bash
# Runs programs that print TAP, one on each core, and sums them up. For the runners of tests to source.
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
started=0

# A program that dies without a verdict counts as one failure.
run_logged() {
	local log=$1 title=$2 began=$SECONDS
	echo "# $title" >"$log"
	env "${@:3}" </dev/null >>"$log" 2>&1 || grep -q '^not ok' "$log" || echo "not ok - $title ended abnormally" >>"$log"
	echo "# $title took $((SECONDS - began)) s" >>"$log"
	cat "$log"
}

# start TITLE [NAME=VALUE...] COMMAND...
start() {
	[ "$(jobs -pr | wc -l)" -lt "$(nproc)" ] || wait -n
	# A shell's background jobs ignore the first two signals, and nohup the last, and would pass that on to the tests.
	run_logged "$logs/$started" "$1" --default-signal=INT,QUIT,HUP "${@:2}" &
	started=$((started + 1))
}

# The forms that skip_for_machine and need_unsanitized give. cmocka's skips have no reason, so the one on Arm is named.
EXPLAINED='# skip this (machine|build): '
[ "$(uname -m)" = x86_64 ] || EXPLAINED+='|# SKIP libpfm_gives_the_same_codes$'

fail_unexplained_skips() {
	local log
	for log in "$logs"/*; do
		sed -i -E "/$EXPLAINED/! s/^(not )?ok (.*)# skip(.*)/not ok \2- skipped, and not because of the machine:\3/I
			T; w /dev/stdout" "$log"
	done
}

# Ends with "N passed, N failed, N skipped". With STRICT_SKIPS set, only the machine may be the reason for a skip.
finish() {
	local passed failed skipped
	wait
	[ -z "${STRICT_SKIPS:-}" ] || fail_unexplained_skips
	skipped=$(cat "$logs"/* | grep -ciE '^(not )?ok .*# skip')
	passed=$(cat "$logs"/* | grep -E '^ok ' | grep -civ '# skip')
	failed=$(cat "$logs"/* | grep -E '^not ok ' | grep -civ '# skip')
	echo "$passed passed, $failed failed, $skipped skipped"
	[ "$failed" = 0 ] && [ "$passed" -gt 0 ]
}

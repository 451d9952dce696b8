# Shared by the stress tests. FORM is full or short. Each run of perforate is a job, with a process group of its own.
# shellcheck source=tests/e2e/helpers.bash
source "$BATS_TEST_DIRNAME/../e2e/helpers.bash"

# shellcheck disable=SC2034 # bats reads it.
BATS_TEST_TIMEOUT=900
LONGEST_RUN=300
WAYS=${WAYS:-trap patch values count hot}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	RANDOM=$((SEED + BATS_SUITE_TEST_NUMBER))
	ulimit -c 0
	mkdir out
}

teardown() {
	echo "SEED=$SEED; the last job was: ${COMMAND:-}"
	tail -n 20 errors 2>/dev/null || true
	[ -z "${JOB:-}" ] || kill -KILL -- "-$JOB" 2>/dev/null || true
	[ -z "${SERVER:-}" ] || kill -KILL "$SERVER" 2>/dev/null || true
}

# size FULL SHORT
size() {
	if [ "$FORM" = full ]; then echo "$1"; else echo "$2"; fi
}

note() {
	echo "# $*" >&3
}

# Sets PICKED. A subshell would not advance the seeded sequence.
pick() {
	shift $((RANDOM % $#))
	# shellcheck disable=SC2034 # The tests read it.
	PICKED=$1
}

# Sleeps for up to 4, 30 or 250 ms, so that the start, which is short, is hit as often as the rest.
pause_at_random() {
	local seconds
	pick 4000 30000 250000
	printf -v seconds '0.%06d' $(((RANDOM * 32768 + RANDOM) % PICKED))
	sleep "$seconds"
}

# Keeps busy the cores that are not so already, for as long as the test runs.
load_cores() {
	local test=$BASHPID busy core
	read -r busy _ </proc/loadavg
	for ((core = ${busy%.*} / 2; core < $(nproc); core++)); do
		sh -c "while kill -0 $test; do :; done" >/dev/null 2>&1 3>&- &
		disown
	done
}

for_each_way() {
	local way began
	for way in $WAYS; do
		if [ "$way" = count ] && [ "$(uname -m)" != x86_64 ]; then
			note 'count: skipped, as code is not translated on this CPU'
			continue
		fi
		began=$SECONDS
		"$@" "$way"
		[ "$FORM" = short ] || note "$way: $((SECONDS - began)) s"
	done
}

has_begun() {
	[[ /proc/$JOB/exe -ef $PERFORATE || ! -e /proc/$JOB/exe ]]
}

# begin WAY ARGUMENT...: measures `work` into out/run.json. Sets JOB, once that process has become perforate.
begin() {
	local options
	case $1 in
	count) options=(--count) ;;
	hot) options=(hot) ;;
	values) options=(--by caller --per arg0 --show 'str(arg1)' --slowest 3) ;;
	*) options=("--engine=$1") ;;
	esac
	options+=(-r work -o out/run.json "${@:2}")
	COMMAND="AMOUNT=${AMOUNT:-} DESCRIPTORS=${DESCRIPTORS:-} perforate ${options[*]}"
	rm -f out/*
	set -m
	env --default-signal ${DESCRIPTORS:+prlimit "--nofile=$DESCRIPTORS"} "$PERFORATE" "${options[@]}" \
		<"${INPUT:-/dev/null}" >said 2>errors 3>&- 8>&- &
	JOB=$!
	set +m
	until has_begun; do :; done
}

group_is_gone() {
	! kill -0 -- "-$JOB" 2>/dev/null || ! pgrep -g "$JOB" -r D,R,S,T,t >/dev/null
}

has_no_segment() {
	awk -v creator="$JOB" '$5 == creator { exit 1 }' /proc/sysvipc/shm
}

# finish STATUS...: the job ends in time with one of these, and leaves nothing behind but its outputs.
# Sets ENDED_WITH to its status.
finish() {
	ENDED_WITH=0
	timeout --signal=KILL "$LONGEST_RUN" tail -s 0.01 --pid "$JOB" -f /dev/null ||
		fail 'it hangs' "$(ps -eLo pgid,pid,tid,stat,wchan:20,comm | awk -v job="$JOB" '$1 == job' | head -n 20)"
	wait "$JOB" || ENDED_WITH=$?
	[[ " $* " == *" $ENDED_WITH "* ]] || fail "its status is $ENDED_WITH, and not one of: $*"
	eventually group_is_gone
	eventually has_no_segment
	JOB=
	for file in out/*; do
		case $file in
		'out/*' | out/run.json) ;;
		out/timeline.json) holds '.otherData != null' "$file" ;;
		*) fail "it left $file" ;;
		esac
	done
}

has_calls() {
	holds "r(\"work\").calls == $1" out/run.json
}

# Shared by the tests of real programs. A program first runs alone, which gives the output and status to expect.
# shellcheck source=tests/e2e/helpers.bash
source "$BATS_TEST_DIRNAME/../e2e/helpers.bash"

# shellcheck disable=SC2034 # bats reads it.
BATS_TEST_TIMEOUT=600
LONGEST_RUN=${LONGEST_RUN:-150}
# An ordinary user may be unable to reach the build, so each test has a folder and copies of its own.
AS_USER=(env --default-signal)
[ "$(id -u)" != 0 ] || AS_USER+=(setpriv --reuid 65534 --regid 65534 --clear-groups)

setup() {
	WORK=$(mktemp -d)
	chmod 777 "$WORK"
	cd "$WORK" || return
	cp "$PERFORATE" "$BATS_TEST_DIRNAME"/programs/* .
	export HOME=$WORK LC_ALL=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH
	ulimit -c 0
	JOBS=()
}

teardown() {
	local job
	for job in "${JOBS[@]}"; do
		kill -KILL -- "-$job" 2>/dev/null || true
	done
	cd / && if [ -n "${KEEP:-}" ]; then note "kept $WORK"; else rm -rf "$WORK"; fi
}

note() {
	echo "# $*" >&3
}

as_user() {
	"${AS_USER[@]}" timeout --signal=KILL "$LONGEST_RUN" "$@" 3>&-
}

# Starts a command in a process group of its own, which ends with the test. Sets JOB.
start() {
	set -m
	"${AS_USER[@]}" "$@" 3>&- &
	JOB=$!
	set +m
	JOBS+=("$JOB")
}

# ends_with STATUS JOB
ends_with() {
	local status=0
	timeout "$LONGEST_RUN" tail -s 0.02 --pid "$2" -f /dev/null || fail "process $2 hangs" || return
	wait "$2" || status=$?
	[ $status = "$1" ] || fail "process $2 ended with status $status, not $1"
}

# from_conda_forge PACKAGE: sets CONDA to a folder that has its newest version, and keeps that for later runs.
from_conda_forge() {
	CONDA=${CONDA_PROGRAMS:-/var/tmp/perforate-real-$(id -u)}/$1
	[ -e "$CONDA/complete" ] || need micromamba
	[ -O "${CONDA%/*}" ] || mkdir -m 755 "${CONDA%/*}"
	[ ! -e "$CONDA/complete" ] || return 0
	HOME=$(getent passwd "$(id -u)" | cut -d: -f6) micromamba create -y -q -p "$CONDA" -c conda-forge "$1"
	touch "$CONDA/complete"
}

# A test redefines this if the program prints something that differs from run to run.
stable_part() {
	cat
}

# record NAME COMMAND...: keeps the output and the status in NAME.out. Sets TOOK, in milliseconds.
record() {
	local began=${EPOCHREALTIME/./} status=0
	as_user "${@:2}" <"${INPUT:-/dev/null}" >"$1.raw" 2>&1 || status=$?
	TOOK=$(((${EPOCHREALTIME/./} - began) / 1000))
	{ stable_part <"$1.raw" && printf '\nstatus %d\n' "$status"; } >"$1.out"
}

# alone STATUS COMMAND...: this is the command that the functions below run.
alone() {
	COMMAND=("${@:2}")
	record alone "${COMMAND[@]}"
	[ "$(tail -n 1 alone.out)" = "status $1" ] || fail 'it fails by itself:' "$(tail -n 30 alone.out)"
	note "alone: $TOOK ms"
}

# summary NAME: of NAME.json.
summary() {
	jq -r 'if .samples then "\(.samples.count) samples"
		elif .regions[0].events.instructions.total and .regions[0].name == "(program)"
		then "\(.regions[0].events.instructions.total) instructions"
		else "\([.regions[].calls] | add) calls in \(.regions | length) regions" end' "$1.json"
}

# under NAME OPTION...: the output and the status are those of the run alone. The profile is NAME.json.
under() {
	record "$1" ./perforate "${@:2}" -q -o "$1.json" -- "${COMMAND[@]}"
	diff -a alone.out "$1.out" >difference || fail "it differs under: ${*:2}" "$(head -n 40 difference)" || return
	note "${*:2}: $TOOK ms, $(summary "$1")"
}

# under_glob GLOB...: with jumps, into patch.json.
under_glob() {
	local glob options=()
	for glob; do options+=(-r "$glob"); done
	under patch "${options[@]}"
	holds '[.regions[] | select(.calls > 0)] | length > 1' patch.json
	under values "${options[@]}" --by caller --slowest 3 --show retval
	holds 'all(.regions[]; .outermost == null or ([.groups[]?.calls] | add // 0) == .outermost)' values.json
}

# same_calls NAME NAME: each region of the second profile has the calls that it has in the first.
same_calls() {
	local differing
	# shellcheck disable=SC2016 # These are jq's variables.
	differing=$(jq -rn 'def counts: [.calls, .outermost, .unwound];
		(input | .regions | map({key: .name, value: counts}) | from_entries) as $first
		| input.regions[] | select(counts != $first[.name]) | "\(.name): \($first[.name]) and \(counts)"' "$1.json" "$2.json")
	[ -z "$differing" ] || fail "calls, outermost and unwound differ between $1 and $2:" "$(head -n 30 <<<"$differing")"
	holds '[.regions[].calls] | add > 0' "$2.json"
}

# under_each_engine SPEC...: the calls are the same with jumps, with traps and under --count.
under_each_engine() {
	local spec options=()
	for spec; do options+=(-r "$spec"); done
	under jumps --engine=patch "${options[@]}"
	under traps --engine=trap "${options[@]}"
	same_calls traps jumps
	is_x86 || return 0
	under counted --count "${options[@]}"
	same_calls traps counted
}

under_count() {
	need_x86 'translation'
	under count --count
	holds '.regions[0].events.instructions.total > 100000' count.json
}

under_hot() {
	under hot hot
	holds '.samples.count > 0' hot.json
}

# attach_often PID SPEC...: attaches and detaches with each engine and with `hot`, while the process is kept busy.
attach_often() {
	local way spec options=()
	for spec in "${@:2}"; do options+=(-r "$spec"); done
	for way in patch trap patch; do
		record attach ./perforate --engine=$way "${options[@]}" -q -o attach.json -p "$1" --duration 0.5
		prints $'\nstatus 0' cat attach.out
		holds '[.regions[].calls] | add > 0' attach.json
		note "attached with $way for 500 ms: $TOOK ms, $(summary attach)"
	done
	record attach ./perforate hot --frequency 10000 -q -o attach.json -p "$1" --duration 0.5
	prints $'\nstatus 0' cat attach.out
	holds '.samples.count > 0' attach.json
}

# attach_while_repeating SPEC...: the programs in programs/ repeat their work while there is a file named `repeat`.
attach_while_repeating() {
	touch repeat
	start "${COMMAND[@]}" >repeated 2>&1
	eventually test -s repeated
	attach_often "$JOB" "$@"
	rm repeat
	ends_with 0 "$JOB"
	diff <(sort -u alone.raw) <(sort -u repeated)
}

# keep_asking FUNCTION: calls it in the background until stop_asking. It must print the same each time.
keep_asking() {
	"$1" >answer
	touch asking
	while [ -e asking ]; do "$1" | cmp - answer || exit; done 3>&- &
	ASKER=$!
}

stop_asking() {
	rm asking
	wait "$ASKER"
}

# serve_in_each_way GLOB COMMAND...: a test defines is_ready, ask and stop_server. Leaves NAME.json for each way.
serve_in_each_way() {
	local way began options
	for way in alone jumps traps counted hot; do
		case $way in
		alone) options=() ;;
		jumps) options=(--engine=patch -r "$1") ;;
		traps) options=(--engine=trap -r "$1") ;;
		counted) if is_x86; then options=(--count -r "$1"); else continue; fi ;;
		hot) options=(hot) ;;
		esac
		[ $way = alone ] || options=(./perforate "${options[@]}" -q -o "$way.json" --)
		start "${options[@]}" "${@:2}" >"$way.out" 2>&1
		eventually is_ready
		began=${EPOCHREALTIME/./}
		ask >>"$way.out"
		TOOK=$(((${EPOCHREALTIME/./} - began) / 1000))
		stop_server
		ends_with "${STOPPED:-0}" "$JOB" || fail "$way:" "$(tail "$way.out")"
		diff alone.out "$way.out"
		note "$way: the requests took $TOOK ms$([ $way = alone ] || echo ", $(summary $way)")"
	done
}

# served NAME CALLS: in each profile that serve_in_each_way left.
served() {
	local profile
	for profile in jumps.json traps.json $(! is_x86 || echo counted.json); do
		holds "r(\"$1\").calls == $2" "$profile"
	done
}

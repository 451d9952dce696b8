# Shared by the end-to-end tests. BUILD is the folder of the perforate to test.
bats_require_minimum_version 1.5.0
# No status is lost in a pipe or in $(...). So no pipe may end in `grep -q`, whose early exit can kill the writer.
set -o pipefail
shopt -s inherit_errexit

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
DATA=$ROOT/testdata
PERFORATE=$BUILD/perforate
PROGRAMS=$BATS_SUITE_TMPDIR
unset DEBUGINFOD_URLS COLUMNS MAKEFLAGS

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

perforate() {
	timeout --foreground --signal=KILL 120 "$PERFORATE" "$@"
}

fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# Only the machine may turn a test off, never what perforate does. In CI, a skip for another reason is a failure.
skip_for_machine() {
	skip "this machine: $1"
}

# CI allows this skip too, as it runs the test in its other build. The symbols tell, since clang links ASan statically.
need_unsanitized() {
	if nm -D "$PERFORATE" | grep -E '__[at]san_init' >/dev/null; then skip "this build: $1"; fi
}

# For tools that `make deps test` installs, so their absence is a failure in CI.
need() {
	command -v "$1" >/dev/null || skip "$1 is not installed"
}

need_jsonschema() {
	/usr/bin/python3 -c 'import jsonschema' 2>/dev/null || skip 'python3-jsonschema is not installed'
}

# machine FACT: asks tests/support/machine.c, which is built once, and without the build's flags or sanitizers.
machine() {
	[ -e "$BATS_SUITE_TMPDIR/machine" ] ||
		gcc -D_GNU_SOURCE -o "$BATS_SUITE_TMPDIR/machine" "$ROOT/tests/support/machine.c" || return 2
	"$BATS_SUITE_TMPDIR/machine" "$1"
}

# machine_has FACT, which sets LACK to the reason if not. Having no answer ends the test, even inside a condition.
machine_has() {
	local answer=0
	LACK=$(machine "$1") || answer=$?
	[ $answer -le 1 ] || fail "the machine gave no answer about $1" || exit 1
	return $answer
}

need_machine() {
	machine_has "$1" || skip_for_machine "$LACK"
}

need_counters() {
	need_machine counters
}

need_stubs() {
	need_counters
	need_machine stubs
}

# It cannot be turned on under a filter, such as a container's.
need_strict_seccomp() {
	local status=0
	"$(program stubs)" strict || status=$?
	[ $status != 77 ] || skip_for_machine 'strict seccomp cannot be turned on'
}

is_x86() {
	[ "$(uname -m)" = x86_64 ]
}

need_x86() {
	is_x86 || skip_for_machine "${1:-its code} is for x86-64 only"
}

# compile OUTPUT SOURCE [FLAG...], with $COMPILER or else gcc.
compile() {
	"${COMPILER:-gcc}" -D_GNU_SOURCE -O2 -g -pthread -o "$1" "$DATA/$2" "${@:3}"
}

# Builds ./NAME from the assembly for this machine. Each architecture's has the same counts.
assemble() {
	if is_x86; then gcc -o "$1" "$DATA/$1.S"; else gcc -o "$1" "$DATA/$(uname -m)/$1.S"; fi
}

# Prints the path of a fixture in its usual build, which is made once.
program() {
	[ -e "$PROGRAMS/$1" ] || compile "$PROGRAMS/$1" "$1.c" >&2
	echo "$PROGRAMS/$1"
}

# Measures page faults, into out.json, with $ENGINE or else with jumps from the first call.
measure() {
	need_counters
	rm -f out.json
	perforate -q --engine="${ENGINE:-patch}" -e page-faults -o out.json "$@"
}

# used_engine ENGINE [FILE]: the run used the engine that it was asked for, or traps on a machine without stubs.
used_engine() {
	local engine=$1
	[ "$engine" != patch ] || machine_has stubs || engine='trap'
	holds ".engine == \"$engine\"" "${2:-out.json}"
}

# holds FILTER [FILE]: a jq condition, in which r(NAME) is a region and faults(NAME) its page faults.
# To jq, null is less than any number, so upper bounds are written with below(LIMIT) or between(LOW; HIGH).
holds() {
	# shellcheck disable=SC2016 # These are jq's variables.
	local prelude='def r(n): n as $n | (.regions[] | select(.name == $n)) // error("no region \($n)");
		def faults(n): r(n).events["page-faults"];
		def between(low; high): . >= low and . <= high; def below($limit): type == "number" and . < $limit;'
	# With -n and input, an empty file is an error in jq 1.6 too.
	jq -en "$prelude input | [$1] | length > 0 and all" "${2:-out.json}" >/dev/null && return
	fail "does not hold: $1" "$(jq -c 'del(.. | .histogram?) | .regions? // .' "${2:-out.json}" | head -c 4000)"
}

# As `holds`, with self(NAME) and total(NAME) as shares, and stacks as "outer;inner".
sampled() {
	# shellcheck disable=SC2016 # These are jq's variables.
	local prelude='def share($n; k): .samples | ([.functions[] | select(.name == $n)[k]] | add // 0) / .count;
		def self(n): share(n; "self"); def total(n): share(n; "total");
		def stacks: .samples | .functions as $f | [.stacks[].frames | map($f[.].name) | join(";")];'
	holds "$prelude $1" "${2:-out.json}" 2>/dev/null ||
		fail "does not hold: $1" "$(jq -c '.samples | del(.stacks)' "${2:-out.json}" | head -c 4000)"
}

# counted NAME CALLS [TOTAL_FAULTS [SELF_FAULTS]]
counted() {
	holds "r(\"$1\").calls == $2${3:+ and faults(\"$1\").total == $3}${4:+ and faults(\"$1\").self == $4}"
}

# prints TEXT COMMAND...: it succeeds, with this on stdout. `[ "$(COMMAND)" = TEXT ]` would lose the status.
prints() {
	local printed
	printed=$("${@:2}") || fail "failed with status $?: ${*:2}" || return
	[ "$printed" = "$1" ] || fail "expected: $1" "printed: $printed"
}

# After `run`: each text is in the output.
says() {
	local text
	for text; do
		[[ ${output:-} == *"$text"* ]] || fail "missing from the output: $text" "${output:-}" || return
	done
}

omits() {
	[[ ${output:-} != *"$1"* ]] || fail "should not be in the output: $1" "${output:-}"
}

# After `run`: some line is each of these, but for its spacing.
has_lines() {
	local text
	for text; do
		tr -s ' ' <<<"$output" | sed 's/^ //' | grep -xF -- "$text" >/dev/null || fail "no such line: $text" "$output" || return
	done
}

# Waits for a command to succeed.
eventually() {
	local attempt
	for ((attempt = 0; attempt < 3000; attempt++)); do
		"$@" && return
		sleep 0.01
	done
	fail "never happened: $*"
}

line_of() {
	grep -n "// $2\$" "$DATA/$1" | cut -d: -f1
}

# In hexadecimal with 0x, as nm has it.
address_of() {
	printf '0x%x' "0x$(nm "$1" | awk -v name="$2" '$3 == name { print $1 }')"
}

# The first that the tests may use.
one_cpu() {
	awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status
}

# Runs perforate without privileges. That user may be unable to reach the test's files.
as_ordinary_user() {
	if [ "$(id -u)" != 0 ]; then
		"$PERFORATE" "$@"
	else
		setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/9 "$@" 9<"$PERFORATE"
	fi
}

# shellcheck shell=bash
# What the parts share: building the programs, timing commands and printing rows.
: "${perforate:?}" "${root:?}"

# build NAME...: links ./NAME to that program, which is kept in the build folder until a source changes.
build() {
	local name kept sources=$root/scripts/bench
	for name; do
		kept=${programs:?}/$name
		if [ ! -e "$kept" ] || [ -n "$(find "$sources" "$root/testdata" -type f ! -name '*.sh' -newer "$kept")" ]; then
			case $name in
			go_calls) go build -o "$kept" "$sources/$name.go" && touch "$kept" ;;
			throws) c++ -O2 -o "$kept" "$sources/$name.cc" ;;
			crowd*)
				awk -v count="${name#crowd}" -f "$sources/functions.awk" |
					cc -O2 -pthread -o "$kept" "$sources/crowd.c" -x assembler -
				;;
			value_calls) cc -O2 -g -o "$kept" "$sources/$name.c" ;;
			workload | processes | shares | pairs) cc -O2 -g -D_GNU_SOURCE -pthread -o "$kept" "$root/testdata/$name.c" ;;
			*) cc -O2 -D_GNU_SOURCE -pthread -o "$kept" "$sources/$name.c" ;;
			esac
		fi
		ln -sf "$kept" "$name"
	done
}

# The size of a large workload, at $PERCENT of the usual.
scaled() {
	echo $(($1 * ${PERCENT:-100} / 100))
}

die() {
	echo "bench.sh: $*" >&2
	exit 1
}

# Prints the median seconds of each command. They take turns, so that the machine's drift hits all alike.
seconds() {
	local rounds=$1 runs=$2 round
	shift 2
	for ((round = 0; round < rounds; round++)); do
		hyperfine -N --runs "$runs" --export-json "round$round.json" "$@" >/dev/null 2>hyperfine.log ||
			{ cat hyperfine.log >&2 && return 1; }
	done
	jq -rs '[.[].results | map(.times)] | transpose | map(add | sort | .[length / 2 | floor]) | @sh' round*.json
	rm round*.json
}

# Microseconds a call: the time with many calls less that with one. CALLS in each command stands for the number.
per_call() {
	local calls=$1 rounds=$2 command commands=() times
	shift 2
	for command; do
		commands+=("${command//CALLS/$calls}" "${command//CALLS/1}")
	done
	times=$(seconds "$rounds" 1 "${commands[@]}")
	awk -v calls="$calls" '{ for (i = 1; i < NF; i += 2) printf "%f ", ($i - $(i + 1)) * 1e6 / calls; print "" }' <<<"$times"
}

# Prints the least nanoseconds a call of each command, over runs that take turns. Each runs a program that times itself
# and prints its calls and their mean time. A tool that saves calls.json or uftrace.data must have seen every call.
self_timed() {
	local round command printed calls nanoseconds
	for ((round = 0; round < ${ROUNDS:-5}; round++)); do
		for command; do
			rm -rf calls.json uftrace.data
			printed=$(set -f && $command) || die "failed: $command"
			read -r calls nanoseconds <<<"$printed"
			[ ! -e calls.json ] || [ "$(jq '[.regions[].calls] | add' calls.json)" = "$calls" ] ||
				die "did not count $calls calls: $command"
			[ ! -e uftrace.data ] || [ "$(uftrace_calls)" -ge "$calls" ] || die "did not record $calls calls: $command"
			printf '%s ' "$nanoseconds"
		done
		echo
	done >timings
	jq -Rrs 'split("\n")[:-1] | map(split(" ")[:-1] | map(tonumber)) | transpose | map(min) | @sh' timings
}

# uftrace writes 16 bytes for an entry, and 16 for an exit.
uftrace_calls() {
	stat -c %s uftrace.data/[0-9]*.dat | awk '{ bytes += $1 } END { printf "%d\n", bytes / 32 }'
}

# Peak resident megabytes, of the command or of a child that it waited for.
megabytes() {
	/usr/bin/time -o peak -f %M "$@" >/dev/null 2>&1
	awk '{ print $1 / 1024 }' peak
}

# row TITLE UNIT VALUE BASELINE [TARGET]; the numbers are awk expressions.
row() {
	awk -v title="$1" -v unit="$2" -v target="${5:-}" "BEGIN { value = $3; baseline = $4
		printf \"  %-44s %9.2f %-3s %6.2fx  %s\\n\", title, value, unit, value / baseline, target }"
}

usable() {
	"$@" >/dev/null 2>&1 && return
	echo "  $1: skipped, as it is not installed or cannot run here"
	return 1
}

# run_rows PART 'ROW...' [ROW...]: runs PART_ROW for the rows that were asked for, or else for all.
run_rows() {
	local part=$1 all=$2 name
	shift 2
	# shellcheck disable=SC2086 # A row a word.
	[ $# -gt 0 ] || set -- $all
	for name; do
		[[ " $all " == *" $name "* ]] || die "'$name' is neither a part nor a row of $part, whose rows are: $all"
		"${part}_$name"
	done
}

#!/usr/bin/env bash
# Speed and memory, each as a ratio to a peer or a baseline measured in the same run.
# Usage: scripts/bench.sh BUILD_FOLDER [PART [ROW...]]...
# PERFORATE names another build to measure, ROUNDS the number of runs of a row, and PERCENT scales the large workloads.
set -euo pipefail
shopt -s inherit_errexit

if [ "$(uname -m)" != x86_64 ]; then
	echo 'skipped: the benchmarks and their baselines are for x86-64 only'
	exit 0
fi

root=$(cd "$(dirname "$0")/.." && pwd)
perforate=$(realpath "${PERFORATE:-$1/perforate}")
programs=$(realpath "$1")/bench
mkdir -p "$programs"
shift
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null || :; rm -rf "$scratch"' EXIT
cd "$scratch"
unset DEBUGINFOD_URLS
export LC_ALL=C
for file in "$root"/scripts/bench/*.sh; do
	# shellcheck source=/dev/null
	source "$file"
done

# The share of a file's functions none of whose sites traps. A return belongs to the entry before it.
without_traps() {
	"$perforate" -q --dry-run -r "*@$1" "$2" | awk '/entry of/ { functions++; counted = 0 }
		/; traps: / && !counted { trapping++; counted = 1 } END { print 100 - 100 * trapping / functions }'
}

reach_row() {
	row "$1" % "$(without_traps "$2" "$3")" "$4" "target: $4% at least"
}

bench_reach() {
	echo 'Functions that need no trap at their entry or exits, against the target'
	! usable sqlite3 -version || reach_row libsqlite3 libsqlite3.so sqlite3 99.5
	reach_row libc libc.so ls 99.5
	! usable /usr/bin/python3 -V || reach_row python3 "$(realpath /usr/bin/python3)" /usr/bin/python3 99.5
	echo 'int main() { delete new int; }' >loads_libstdc++.cc
	! usable c++ -o loads_libstdc++ loads_libstdc++.cc || reach_row libstdc++ libstdc++.so ./loads_libstdc++ 99.5
	MAKEFLAGS='' make -s -j"$(nproc)" -C "$root" BUILD="$programs/small" CFLAGS=-Os
	reach_row 'perforate, built with -Os' "$programs/small/perforate" "$programs/small/perforate" 99
}

is_part() {
	declare -F "bench_$1" >/dev/null
}

parts=(shapes real values jumps traps setup startup large memory reach count pairs hot compare)
[ $# -gt 0 ] || set -- "${parts[@]}"
is_part "$1" || die "there is no part '$1'; the parts are: ${parts[*]}"
echo "$(awk -F': ' '/model name/ { print $2; exit }' /proc/cpuinfo), $(nproc) cores, Linux $(uname -r)"
while [ $# -gt 0 ]; do
	part=$1 rows=()
	while shift && [ $# -gt 0 ] && ! is_part "$1"; do
		rows+=("$1")
	done
	"bench_$part" "${rows[@]}"
done

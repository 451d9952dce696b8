#!/bin/sh
# Runs in the guest. Attaches to a busy server three times, the last into out.json, and fails if that left a trace.
# Usage: attach.sh PERFORATE_OPTION...
set -eu

# The address and a digest of each mapping that has code.
code_of() {
	awk '$2 ~ /x/ { print $1 }' "/proc/$1/maps" | while read -r range; do
		echo "$range"
		dd if="/proc/$1/mem" bs=4096 skip=$((0x${range%-*} / 4096)) count=$(((0x${range#*-} - 0x${range%-*}) / 4096)) \
			status=none of=code
		md5sum <code
	done
}

rm -f control said out.json
mkfifo control said
server <control >said &
exec 8>control 9<said
read -r pid <&9
code_of "$pid" >before
[ -s before ]
for _ in 1 2 3; do
	perforate -q -r handle -r answer -r epoll_wait -p "$pid" --duration 30ms -o out.json "$@" 8>&-
done
code_of "$pid" | diff before -
exec 8>&-
wait $!
cat <&9

# shellcheck shell=bash
# Peak memory.
: "${perforate:?}" "${root:?}"

bench_memory() {
	run_rows memory 'calls threads regions' "$@"
}

with_descendants() {
	local child children
	echo "$1"
	children=$(cat "/proc/$1"/task/*/children 2>/dev/null) || return 0
	for child in $children; do
		with_descendants "$child"
	done
}

# What a process and its descendants hold now. A shared page counts once. Page tables, perf's rings and the pages of a
# memfd that nobody has mapped are in no resident size, so they are added.
tree_kilobytes() {
	local pid
	for pid in $(with_descendants "$1"); do
		echo "Process: $pid"
		cat "/proc/$pid/smaps" "/proc/$pid/status" || :
		find "/proc/$pid/fd" -lname '/memfd:*' -exec stat -Lc 'Memfd: %i %b' {} + || :
	done 2>/dev/null | awk '$1 == "Process:" { own_rings = 0 }
		$1 ~ /^[0-9a-f]+-/ { name = $6; inode = $5 }
		$1 == "Pss:" { if (name ~ /^\/memfd:/) mapped[inode] += $2; else sum += $2 }
		$1 == "Size:" && name ~ /perf_event/ && (own_rings += $2) > rings { rings = own_rings }
		$1 == "VmPTE:" { sum += $2 }
		$1 == "Memfd:" { allocated[$2] = $3 / 2; mapped[$2] += 0 }
		END { for (inode in mapped) sum += mapped[inode] > allocated[inode] ? mapped[inode] : allocated[inode]
			print sum + rings }'
}

# The most that a command and its descendants held together, by sampling, or the exact peak of one if that is more.
tree_megabytes() {
	local pid
	/usr/bin/time -o peak -f %M "$@" >/dev/null &
	pid=$!
	while kill -0 "$pid" 2>/dev/null; do
		tree_kilobytes "$pid"
		sleep 0.02
	done >samples
	wait "$pid" || die "failed: $*"
	sort -n samples peak | awk 'END { print $1 / 1024 }'
}

memory_calls() {
	local many few
	echo 'Peak memory of perforate and the program, against a run 100 times shorter'
	build workload
	many=$(tree_megabytes "$perforate" -q -r one_step ./workload "$(scaled 100000000)" 0 0)
	few=$(tree_megabytes "$perforate" -q -r one_step ./workload "$(scaled 1000000)" 0 0)
	row "$(scaled 100000000) calls" MB "$many" "$few" 'target: no growth'
}

memory_threads() {
	local many few
	echo 'Peak memory of perforate and the program, against 100 times fewer threads'
	build processes
	many=$(THREAD_COUNT=$(scaled 10000) tree_megabytes "$perforate" -q -r meet ./processes idle-threads)
	few=$(THREAD_COUNT=$(scaled 100) tree_megabytes "$perforate" -q -r meet ./processes idle-threads)
	row "$(scaled 10000) threads that end" MB "$many" "$few" 'target: no growth'
}

memory_regions() {
	local count alone ours
	count=$(scaled 5000)
	echo 'Memory added, in perforate, in the program and shared between them, against 200 MB'
	build "crowd$count"
	alone=$(tree_megabytes "./crowd$count" 64)
	ours=$(tree_megabytes "$perforate" -q -r 'library::*' "./crowd$count" 64)
	row "$count regions, each called on 64 threads" MB "$ours - $alone" 200 'target: under 1x for 5,000'
}

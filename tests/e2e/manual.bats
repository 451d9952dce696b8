#!/usr/bin/env bats
# The commands that the README, the docs and the man page show, and the rules of the source layout.
load helpers

teardown() {
	[ -z "${SERVER:-}" ] || kill "$SERVER"
}

# Each example of a page, a line each. Those that build or install are run by CI and by the tests of packages,
# those of suites by benchmarks.bats, and the tutorial has a test of its own.
examples_of() {
	case $1 in
	*/tutorial.md) ;;
	*.1) awk '/^\.nf/ { blocks++ } blocks == 2; blocks == 2 && /^\.fi/ { exit }' "$1" | sed -e 's/\\-/-/g' -e "s/\\\\(aq/'/g" | grep '^perforate' ;;
	*) awk '/^```/ { kind = kind ? "" : $0; next } kind == "```sh" || (kind == "```console" && sub(/^\$ /, ""))' "$1" |
		grep -E '^(perforate|jq|mpiexec) ' | grep -v -- --benchmarks ;;
	esac
}

@test "every example runs" {
	need_counters
	need dot
	need mpiexec.mpich
	mkdir bin build
	# shellcheck disable=SC2016
	printf '#!/bin/sh\ntest -s "$1"\n' >bin/kcachegrind
	printf '#!/bin/sh\nexec mpiexec.mpich "$@"\n' >bin/mpiexec
	chmod +x bin/*
	ln -s "$PERFORATE" bin/perforate
	compile old parse.c
	compile new parse.c -DTOKENS=200000
	cp old prog
	compile build/demo demo.c
	gcc -o nested "$DATA/nested.S"
	touch input input.txt
	perforate -q -r parse -o old.json ./old
	perforate -q -r parse -o new.json ./new
	./new serve 3>&- &
	SERVER=$!
	ran=0
	for page in "$ROOT"/README.md "$ROOT"/docs/*.md "$ROOT"/docs/perforate.1; do
		while IFS= read -r example; do
			# Stand-ins for what only the reader has: a process, time to wait, a cluster, lines of code, and a PMU.
			example=$(sed -e "s/-p 1234/-p $SERVER/; s/--duration [0-9]*/--duration 0.1/; s/-n 64/-n 2/" \
				-e "s/parse.c:10-20/parse.c:10-14/" -e "/--topdown\|cache-misses/s|^perforate|$BUILD/perforate-simulated|" <<<"$example")
			echo "$page: $example"
			PATH=$PWD/bin:$PATH SIMULATED_PMU=counters=8 timeout -s KILL 60 bash -o pipefail -c "$example" </dev/null >/dev/null
			ran=$((ran + 1))
		done < <(examples_of "$page")
	done
	[ "$ran" -ge 30 ]
}

# step STATUS TEXT: runs the tutorial's next command, which must hold TEXT and end with STATUS. Spaces in its output are squeezed.
step() {
	local command=${STEPS[0]}
	STEPS=("${STEPS[@]:1}")
	[[ $command == *"$2"* ]] || fail "the tutorial's next command has no '$2': $command"
	run "-$1" timeout -s KILL 120 bash -o pipefail -c "{ $command; } 2>&1 | tr -s ' '"
}

# The counts follow from the workload: 1,000 queries and one read of the schema each find a row, and 40 scan 5,000 rows.
@test "the tutorial works as it is written" {
	need_stubs
	need_x86 'counting in software'
	need sqlite3
	mkdir bin
	ln -s "$PERFORATE" bin/perforate
	PATH=$PWD/bin:$PATH
	mapfile -t STEPS < <(sed -n 's/^\$ //p' "$ROOT/docs/tutorial.md")
	step 0 'CREATE TABLE'
	step 0 'WHERE rowid'
	step 0 'WHERE customer'
	step 0 'perforate hot'
	says sqlite3VdbeExec
	step 0 'perforate -r sqlite3_step sqlite3'
	says '2,002 calls' 'calls by time'
	step 0 '--by retval'
	says ' 100 1,001 ' ' 101 1,001 '
	step 0 --slowest
	says 'the slowest call' 'called from'
	step 0 --tree
	says ' sqlite3MemCompare 200,000 '
	step 0 '--count -r sqlite3_step -o scan.json'
	grep -E '^ sqlite3MemCompare .* 200,000 sqlite3VdbeExec$' <<<"$output"
	step 0 annotate
	says 'called by sqlite3VdbeExec 200,000 '
	step 0 scan.html
	grep -q sqlite3MemCompare scan.html
	step 0 --simulate
	says sim-loads sim-l1d-misses sim-ll-misses
	step 0 'CREATE INDEX'
	step 0 good.json
	holds "r(\"sqlite3_step\").events.instructions.total | below($(jq '.regions[0].events.instructions.total / 10' scan.json))" good.json
	step 0 --fail-if
	says 'Gates: 1 passed, 0 failed'
	step 0 'DROP INDEX'
	step 1 --fail-if
	says 'sqlite3VdbeExec grew' 'Gates: 0 passed, 1 failed'
	[ ${#STEPS[@]} = 0 ]
}

@test "every link between pages leads somewhere" {
	cd "$ROOT"
	links=0
	for page in README.md docs/*.md; do
		while IFS='#' read -r file anchor; do
			target=$(dirname "$page")/${file:-$(basename "$page")}
			[ -e "$target" ] || fail "$page: no $file"
			[ -z "$anchor" ] || grep '^#' "$target" | tr 'A-Z ' 'a-z-' | grep -x -- "#*-$anchor" || fail "$page: no $file#$anchor"
			links=$((links + 1))
		done < <(grep -o '](\([^):]*\))' "$page" | tr -d '])(')
	done
	[ $links -ge 10 ]
}

@test "folders include only downward, and the check of that can fail" {
	"$ROOT/scripts/check_layers.sh"
	mkdir -p cmd lib/base lib/new docs
	cp "$ROOT/docs/design.md" docs
	printf '%s\n' '#include "probe/probe.h"' '#ifdef __aarch64__' 'exit(1);' >lib/base/wrong.c
	echo >lib/new/file.c
	run -1 "$ROOT/scripts/check_layers.sh" .
	says 'includes from above' 'only lib/arch' 'nor exits' 'lib/new is not in'
}

#!/usr/bin/env bats
# Suites whose iterations follow the clock. The costs are those that benchmarks.cc and benchmarks_test.go state.
load helpers

GATE=(compare --benchmarks --count --fail-if 'instructions>2%' -o out.json --)

# google NAME [FLAG...] prints the path of a build, which is made once.
google() {
	[ -e "$PROGRAMS/$1" ] || g++ -O2 -o "$PROGRAMS/$1" "$DATA/benchmarks.cc" -lbenchmark "${@:2}" >&2
	echo "$PROGRAMS/$1"
}

need_google() {
	need_x86 --count
	[ -e /usr/include/benchmark/benchmark.h ] || skip 'libbenchmark-dev is not installed'
}

# recipe FILE NEW [OLD]: runs the manual's command for old/FILE and new/FILE, which are these programs,
# with shorter rounds.
recipe() {
	mkdir -p old new
	ln -s "${3:-$2}" "old/$1"
	ln -s "$2" "new/$1"
	eval "$(grep "^perforate .* old/$1 " "$ROOT/docs/compare.md" | sed 's/ -- / -o out.json -- /; s/=50ms/=1000x/g; s/=0.05/=0.005/g')"
}

# only_failed NAME: it alone failed its gate, with a tenth more instructions.
only_failed() {
	says "failed for $1: instructions/iteration"
	holds "[.gates[] | select(.failed)] | length == 1 and .[0].region == \"$1\" and (.[0].change | between(0.09; 0.11))"
}

@test "a stripped Google Benchmark is gated for each benchmark and size, whatever its iterations" {
	need_google
	run -0 perforate "${GATE[@]}" "$(google stripped -s)" --benchmark_min_time=0.002 ::: "$(google stripped)" --benchmark_min_time=0.01
	holds '[.gates[].region] | sort == ["BM_steps/1000", "BM_steps/2000", "Table/Scan", "prepared/10/100"]'
	run -1 recipe bench "$(google slower -g -DEXTRA=10)" "$(google stripped)"
	only_failed BM_steps/2000
}

@test "an iteration leaves out the set-up, and a saved suite is a baseline" {
	need_google
	run -0 perforate --benchmarks --count -o base.json "$(google stripped -s)" --benchmark_min_time=0.002
	says 'those of one iteration'
	holds 'def cost(n): r(n).events.instructions.total;
		(cost("prepared/10/100") / cost("BM_steps/1000") | between(0.98; 1.02)) and
		(cost("Table/Scan") / cost("BM_steps/1000") | between(2.95; 3.01))' base.json
	run -1 perforate --benchmarks --count --baseline base.json --fail-if 'BM_*:instructions/unit>2%' -o out.json \
		"$(google slower -g -DEXTRA=10)" --benchmark_min_time=0.002
	only_failed BM_steps/2000
	run -125 perforate --benchmarks "$(google stripped)" --benchmark_filter=absent
	says 'no benchmark was seen to run'
}

@test "without --benchmarks a comparison warns of the clock, and blames no function" {
	need_google
	suite=("$(google slower -g -DEXTRA=10)" --benchmark_filter=BM_)
	run -1 perforate compare --count -r 'BM_*' --per state.max_iterations --by 'state.range_[0]' -o out.json \
		--fail-if 'instructions>2%' -- "${suite[@]}" --benchmark_min_time=0.0001 ::: "${suite[@]}" --benchmark_min_time=0.05
	says 'chooses its iterations by the clock' '--benchmarks in place of -r'
	omits grew
	holds '[.regions[0].groups[].key] | sort == ["1000", "2000"]'
	run -0 perforate -r BM_steps --by 'state.range_[1]' --per 'words(arg0)[4][0]' -o out.json "${suite[@]}" --benchmark_min_time=0.0001
	holds '.regions[0] | [.groups[].key] == ["(unreadable)"] and .units % 1000 == 0 and .units > 1000 * .calls'
}

@test "go test -bench is gated for each benchmark, without its set-up or its parent" {
	need go
	need_x86 --count
	GOCACHE=$PROGRAMS/go GOPATH=$PROGRAMS/gopath go test -vet=off -c -o suite.test "$DATA/benchmarks_test.go"
	suite=(./suite.test -test.bench=. -test.cpu=1)
	GOGC=100 run -0 perforate --benchmarks --count -o base.json "${suite[@]}" -test.benchtime=2000x
	says GOGC=off
	export GOGC=off
	holds '([.regions[].name] | sort == ["BenchmarkPrepared", "BenchmarkSteps/1000", "BenchmarkSteps/2000"]) and
		(r("BenchmarkPrepared").events.instructions.total / r("BenchmarkSteps/1000").events.instructions.total |
		 between(0.98; 1.02))' base.json
	gate=(--benchmarks --count --baseline base.json --fail-if 'instructions>2%' -o out.json)
	EXTRA=10 run -1 perforate "${gate[@]}" "${suite[@]}" -test.benchtime=3000x
	only_failed BenchmarkSteps/2000
	run -0 recipe pkg.test "$PWD/suite.test"
	says 'Gates: 3 passed, 0 failed'
}

@test "--benchmarks refuses another program, and regions" {
	run -125 perforate --benchmarks "$(program basic)"
	says 'is not a suite' 'use -r and --per'
	run -125 perforate --benchmarks -r work "$(program basic)"
	says 'chooses its own regions'
}

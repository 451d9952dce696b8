# shellcheck shell=bash
# Whether sim-cycles picks the kernel that is really the faster, in each pair of testdata/pairs.c.
: "${perforate:?}" "${root:?}"

bench_pairs() {
	build pairs
	echo 'The slow kernel of each pair against the fast one'
	./pairs "${ROUNDS:-20}" >real_times
	"$perforate" -q --simulate -r 'fast_*' -r 'slow_*' -o pairs.json ./pairs 2 >/dev/null
	jq -r '.regions[] | [.name, .events["sim-cycles"].min, .events.instructions.min] | @tsv' pairs.json |
		awk 'BEGIN { printf "  %-30s %8s %11s %13s\n", "", "time", "sim-cycles", "instructions" }
		NR == FNR { cycles[$1] = $2; instructions[$1] = $3; next }
		{
			real = $3 / $2
			simulated = cycles["slow_" $1] / cycles["fast_" $1]
			counted = instructions["slow_" $1] / instructions["fast_" $1]
			differs = real > 1.3 || real < 1 / 1.3
			agrees = (real > 1) == (simulated > 1)
			printf "  %-30s %7.2fx %10.2fx %12.2fx  %s\n", $1, real, simulated, counted,
				!differs ? "too close to judge" : agrees ? "right" : "WRONG"
			judged += differs
			right += differs && agrees
			right_by_count += differs && (real > 1) == (counted > 1) && counted != 1
		}
		END { printf "  sim-cycles picks the faster in %d of %d, and instructions in %d; target: all, of 12 at least\n",
			right, judged, right_by_count }' - real_times
}

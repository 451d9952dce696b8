# shellcheck shell=bash
# What it costs to compare and merge large profiles.
: "${perforate:?}" "${root:?}"

# A real profile of 10 runs, with its region copied under many names and with fresh noise.
widen() {
	jq -c --argjson count "$1" --argjson seed "$2" '.regions |= [range($count) as $i | .[0] | .name = "f\($i)" |
		.events[].runs |= [to_entries[] | .value * (1 + (($i * 31 + .key * 17 + $seed) % 23) / 500) | floor]]' seed.json
}

bench_compare() {
	local ours peer larger few many
	build workload
	echo 'Comparing and merging profiles, against jq reading the same files'
	"$perforate" -q -n 10 -r one_step -o seed.json ./workload 1 5 10000
	widen 10000 1 >old.json && widen 10000 2 >new.json && widen 100000 1 >old10.json && widen 100000 2 >new10.json
	read -r ours peer < <(seconds 5 1 "$perforate compare old.json new.json" 'jq empty old.json new.json')
	row '10,000 regions of 10 runs' s "$ours" "$peer" 'target: under 3 s'
	larger=$(seconds 3 1 "$perforate compare old10.json new10.json")
	row '100,000 regions, against 10,000' s "$larger" "$ours" 'target: 10x'
	widen 100 1 >rank.json
	read -r few many < <(seconds 5 1 "$perforate report $(printf 'rank.json %.0s' {1..100})" "$perforate report $(printf 'rank.json %.0s' {1..1000})")
	row 'merging 1,000 ranks, against 100' s "$many" "$few" 'target: 10x'
}

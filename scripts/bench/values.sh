# shellcheck shell=bash
# What the values of calls and the slowest calls add.
: "${perforate:?}" "${probed:?}"

bench_values() {
	build value_calls
	run_rows values 'calls keys' "$@"
}

values_calls() {
	local plain integer caller slowest units string many others all probed_work="$probed -r work"
	echo 'A call with values, against one without'
	read -r plain integer caller slowest units string many others all < <(self_timed \
		"$probed_work ./value_calls 100 16" "$probed_work --by arg0 ./value_calls 100 16" \
		"$probed_work --by caller ./value_calls 100 16" "$probed_work --slowest 10 ./value_calls 100 16" \
		"$probed_work --per size ./value_calls 100 16" "$probed_work --by str(name) ./value_calls 100 16" \
		"$probed_work --by size ./value_calls 100 1000" "$probed_work --by size ./value_calls 100 1000000" \
		"$probed_work --by log2(size) --per size --slowest 10 ./value_calls 100 1000000")
	row 'a plain call' ns "$plain" "$plain"
	row '--by arg0, with 16 keys' ns "$integer" "$plain" 'target: 1.5x at most'
	row '--by size, with 1,000 keys at random' ns "$many" "$plain" 'target: 1.5x at most'
	row '--by size, with a million keys at random' ns "$others" "$plain" 'target: 1.5x at most'
	row '--by caller' ns "$caller" "$plain" 'target: 1.5x at most'
	row '--slowest 10, with three parameters' ns "$slowest" "$plain" 'target: 1.5x at most'
	row '--per size' ns "$units" "$plain"
	row "--by 'str(name)'" ns "$string" "$plain"
	row '--by, --per and --slowest together' ns "$all" "$plain"
}

values_keys() {
	local thousand million
	echo 'Peak memory of perforate and the program with --by, against 1,000 keys'
	thousand=$(tree_megabytes "$perforate" -q -r work --by size ./value_calls 500 1000)
	million=$(tree_megabytes "$perforate" -q -r work --by size ./value_calls 500 1000000)
	row '1,000 keys' MB "$thousand" "$thousand"
	row 'a million keys' MB "$million" "$thousand" 'target: no growth'
}

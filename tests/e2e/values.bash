# For the fixtures that print the values of their calls, as testdata/values.h describes.

# values_match COMMAND...: out.json has all the values that the program prints. `alone` is what it prints by itself.
values_match() {
	local options
	mapfile -t options < <(awk '{ sub(/^\?/, "") } !seen[$1]++ { print "--region=" $1 }
		!seen[$1, $2]++ { print "--show=" $1 ":" $2 }' alone)
	perforate -q --slowest 100 -o out.json "${options[@]}" "$@" >printed
	# shellcheck disable=SC2016 # These are jq's variables.
	prints '' jq -nrR --slurpfile profile out.json '
		[inputs | capture("^(?<optional>[?]?)(?<region>[^ ]+) (?<value>[^ ]+) (?<text>.*)$")]
		| if length < 10 then "the program printed too little" else group_by([.region, .value])[]
			| .[0] as {$region, $value}
			| [$profile[0].regions[] | select(.name == $region).slowest | sort_by(.call)[].values[$value]] as $read
			| select([., $read] | transpose | any(.[0].text != .[1] and [.[0].optional, .[1]] != ["?", "(unreadable)"]))
			| "\($region) \($value): expected \(map(.text)), read \($read)" end' printed
}

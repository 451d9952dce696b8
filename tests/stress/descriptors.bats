#!/usr/bin/env bats
# Descriptors run out at each point of the start, and of the run.
load stress

starve() {
	local limit mode
	for ((limit = 8 + RANDOM % $(size 1 12); limit < 48; limit += $(size 1 16))); do
		pick crowd brood
		mode=$PICKED
		AMOUNT=30 DESCRIPTORS=$limit begin "$1" "$(program strain)" "$mode"
		finish 0 125
		if [ -s said ]; then
			has_calls "$(<said)"
		else
			[ "$ENDED_WITH" = 125 ]
			grep -q 'ulimit -n' errors
			[ $limit -lt 32 ]
		fi
	done
}

@test "under any limit on descriptors, the counts are right or the program is not started" {
	for_each_way starve
}

#!/usr/bin/env bats
# What the first release wrote: its profiles, and through tests/support/interface.sh its flags, keys and columns.
# Never write these files again with a later perforate.
load helpers

RELEASED=$DATA/profiles/released

@test "every released flag, JSON key and CSV column is still there" {
	need_counters
	"$ROOT/tests/support/interface.sh" "$PERFORATE" "$(program basic)" >now
	[ "$(wc -l <"$RELEASED/interface.txt")" -gt 300 ]
	prints '' env LC_ALL=C comm -23 "$RELEASED/interface.txt" now
}

#!/usr/bin/env bats
# perforate's mappings must not displace the program's, since its work can depend on their order: the C library's
# unwinder, for one, searches the libraries by address.
load helpers

# same_addresses OPTION...
same_addresses() {
	setarch -R true || skip_for_machine 'address randomisation cannot be turned off'
	setarch -R "$(program addresses)" >alone
	grep -q libm.so alone
	perforate -q -o out.json "$@" "$(program addresses)" >measured
	diff alone measured
}

@test "libraries and mappings lie where they do without perforate, with traps and with jumps" {
	for engine in trap patch; do
		same_addresses --no-aslr --engine=$engine -r map_memory -r '*@libc.so'
		holds 'r("map_memory").calls == 2'
	done
}

@test "libraries and mappings lie where they do without perforate, when counting" {
	need_x86 'counting by translation'
	same_addresses --count -r map_memory
	holds 'r("map_memory") | .calls == 2 and .events.instructions.marks == []'
	same_addresses --count
	holds '.regions[0].events.instructions | .total > 0 and .marks == []'
}

#!/usr/bin/env bats
# Branch target identification and pointer authentication, under $ENGINE.
# shellcheck disable=SC2034 # guest.bash reads it.
CPU=max,pauth-impdef=on
load guest

@test "probes on landing pads, signed calls and authenticating returns, where targets are enforced" {
	run -132 guest guarded astray
	count -r signs -r jumps -r padded "$(between guarded at_signed_call at_call)" guarded
	holds '[.regions[] | .calls, .events.instructions.total] == [10, 180, 10, 60, 20, 60, 10, 50]'
	holds ".engine == \"$ENGINE\" and (.regions[].unwound == 0)"
}

@test "a page that has been given probes still enforces its branch targets" {
	run -132 count -r signs -r jumps guarded astray
}

@test "tail calls, longjmp and backtraces with signed return addresses" {
	aarch64-linux-gnu-objdump -d --disassemble=catcher "$PROGRAMS/flow-protected" | grep paciasp
	measure -r jumper -r callee -r even flow-protected tail-calls
	counted jumper 3 15 3
	counted even 501
	measure --skip 1 -r leaper -r catcher flow-protected longjmp
	counted leaper 3 9
	counted catcher 3 69 60
	guest flow-protected backtrace >alone
	[ -s alone ]
	measure -r tracer -r backtrace flow-protected backtrace | cmp alone -
}

@test "an exception through signed frames" {
	measure --skip 1 -r thrower -r guarded -r catcher shapes-protected
	counted guarded 4 132 120
	counted catcher 4 932 800
	holds '[.regions[].unwound] == [4, 4, 0]'
}

#!/usr/bin/env bats
# Control flow that is not call and return, and signals. The sources give the right counts.
load helpers

@test "a tail-called function belongs to the call that jumped to it" {
	objdump -d --disassemble=jumper "$(program flow)" | grep -P '\t(jmp|b)\s.*<callee>'
	measure -r jumper -r callee -r even "$(program flow)" tail-calls
	counted jumper 3 15 3
	counted callee 6 24 24
	holds 'r("even") | .calls == 501 and .outermost == 1'
	holds '.regions[].unwound == 0'
}

@test "longjmp ends a call at the setjmp" {
	for flag in -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -static; do
		compile flow flow.c -U_FORTIFY_SOURCE "$flag"
		measure --skip 1 -r leaper -r catcher ./flow longjmp
		counted leaper 3 9
		counted catcher 3 69 60
		holds '[.regions[].unwound] == [3, 0] and faults("leaper").marks == []'
	done
}

@test "pthread_exit and cancellation leave calls unfinished, without the cleanups outside them" {
	for flag in -fno-exceptions -fexceptions; do
		compile flow flow.c "$flag"
		measure -r quitter -r waiter ./flow thread-exits
		holds '.regions[] | .calls == 1 and .unfinished == 1 and (.events["page-faults"].total | below(200))'
	done
}

@test "coroutines are not nested in each other" {
	measure -r yielder "$(program flow)" coroutines
	holds 'r("yielder") | .calls == 6 and .outermost == 6 and .unwound == 0 and .unfinished == 0'
	holds 'faults("yielder").marks == ["approximate"]'
}

@test "setcontext ends a call as longjmp does" {
	measure --skip 1 -r resetter "$(program flow)" setcontext
	holds 'r("resetter") | .calls == 4 and .unwound == 4 and .events["page-faults"].total == 4'
}

@test "fibers with a switch of their own are told apart" {
	measure -r fiber_yield "$(program flow)" fibers
	holds 'r("fiber_yield") | .calls == 8 and .outermost == 8 and .unwound == 0 and .unfinished == 2'
}

@test "backtraces are as they were" {
	"$(program flow)" backtrace >alone
	measure -r tracer -r backtrace "$(program flow)" backtrace >traced
	[ -s alone ]
	cmp alone traced
	counted tracer 1
}

@test "a crash or an exit inside a region still gives the report" {
	need_counters
	ulimit -c 0
	run -134 perforate -e page-faults -r crasher -o out.json "$(program flow)" crash
	says crasher '1 unfinished'
	run -7 measure -r exiter "$(program flow)" exit
	holds 'r("exiter") | .calls == 1 and .unfinished == 1'
}

@test "a handler on an alternate stack is nested in what it interrupts" {
	measure -r raiser -r work "$(program signals)" alternate-stack
	holds '.regions[] | .calls == 3 and .unwound == 0'
	holds 'faults("raiser").total >= 15'
}

@test "the program's own SIGTRAP reaches its handler" {
	for flag in -pie -static; do
		compile signals signals.c "$flag"
		measure -r work ./signals own-traps
		counted work 3
	done
}

@test "a blocked, pending or ignored SIGTRAP stays so" {
	need musl-gcc
	for compiler in gcc musl-gcc; do
		COMPILER=$compiler compile signals signals.c
		measure -r work ./signals blocked
		counted work 4
	done
}

@test "no call is lost or counted twice in a storm of signals" {
	measure -r work "$(program signals)" storm >calls
	counted work "$(cat calls)"
	holds 'r("work").unwound == 0'
}

@test "a fault in a probed instruction shows its own address, and is one call" {
	measure -r reader "$(program signals)" fault
	counted reader 1
}

@test "an ignored signal does not interrupt a wait" {
	measure -r work "$(program signals)" ignored
	counted work 1
}

@test "an ignored signal does not cut a blocking write short" {
	perforate -q "$(program signals)" long-writes | { sleep 0.2 && head -c 2100000 && sleep 0.5 && cat; } | wc -c >size
	[ "$(cat size)" = 3145728 ]
}

@test "the program's SIGTRAP is caught while other threads trap with it blocked" {
	measure -r work "$(program signals)" contested >calls
	counted work "$(cat calls)"
}

@test "LeakSanitizer runs, and still finds leaks" {
	printf '#include <stdlib.h>\nvoid *kept;\nvoid leak(void) { kept = malloc(77); }
		int main(int n, char **v) { for (int i = 0; i < n * n; i++) leak(); }' >leak.c
	gcc -g -fsanitize=address -o leak leak.c
	./leak || skip_for_machine 'AddressSanitizer does not run'
	measure -r leak ./leak
	counted leak 1
	measure ./leak
	run -1 measure -r leak ./leak twice
	says 'detected memory leaks'
	counted leak 4
}

@test "a tail call that returns to generated code is not taken as unwound" {
	need_x86
	for way in --engine="${ENGINE:-patch}" --count; do
		perforate -q "$way" -r main -r jumper -r afterwards -o out.json "$(program generated_caller)"
		holds 'r("jumper") | .outermost == 100 and .unwound == 0 and (.events.time.marks | index("approximate"))'
	done
}

@test "a program with no room below it gets its probes" {
	compile low flow.c -no-pie -Wl,-Ttext-segment=0x20000
	measure -r jumper -r callee ./low tail-calls
	counted jumper 3 15 3
	counted callee 6 24 24
	holds 'all(.trapping_sites[]?; contains("no room") | not)'
}

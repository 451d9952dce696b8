#!/usr/bin/env bats
# Control flow, signals, threads and children under $ENGINE. The sources give the right counts.
load guest
load ../e2e/values

@test "nested and recursive functions, and the exit status" {
	run -42 measure -r outer -r work -r descend basic 42
	counted outer 1 65 5
	counted work 3 60
	counted descend 5 10
	holds ".engine == \"$ENGINE\""
}

@test "a tail-called function belongs to the call that jumped to it" {
	aarch64-linux-gnu-objdump -d --disassemble=jumper "$PROGRAMS/flow" | grep -P '\tb\t.*<callee>'
	measure -r jumper -r callee -r even flow tail-calls
	counted jumper 3 15 3
	counted callee 6 24 24
	holds '(r("even") | .calls == 501 and .outermost == 1) and (.regions[].unwound == 0)'
}

@test "longjmp and setcontext end a call where they land" {
	for program in flow flow-static; do
		measure --skip 1 -r leaper -r catcher $program longjmp
		counted leaper 3 9
		counted catcher 3 69 60
		holds '[.regions[].unwound] == [3, 0] and faults("leaper").marks == []'
	done
	measure --skip 1 -r resetter flow setcontext
	holds 'r("resetter") | .calls == 4 and .unwound == 4 and .events["page-faults"].total == 4'
}

@test "an exception ends a call where it lands" {
	measure --skip 1 -r thrower -r guarded -r catcher shapes
	counted thrower 4 12
	counted guarded 4 132 120
	counted catcher 4 932 800
	holds '[.regions[].unwound] == [4, 4, 0] and faults("thrower").marks == []'
}

@test "a destructor's variants are one call, and an inlined cleanup is unwound" {
	measure -r 'Node::~Node' -r inlined_guard shapes more
	holds 'r("Node::~Node") | .calls == 2 and .outermost == 1'
	holds 'r("inlined_guard") | .calls == 3 and .unwound == 3'
}

@test "pthread_exit and cancellation leave calls unfinished" {
	for program in flow flow-static; do
		measure -r quitter -r waiter $program thread-exits
		holds '.regions[] | .calls == 1 and .unfinished == 1 and (.events["page-faults"].total | below(200))'
	done
}

@test "coroutines and fibers are not nested in each other" {
	measure -r yielder flow coroutines
	holds 'r("yielder") | .calls == 6 and .outermost == 6 and .unwound == 0 and .unfinished == 0'
	measure -r fiber_yield flow fibers
	holds 'r("fiber_yield") | .calls == 8 and .outermost == 8 and .unwound == 0 and .unfinished == 2'
}

@test "backtraces are as they were" {
	guest flow backtrace >alone
	measure -r tracer -r backtrace flow backtrace >traced
	[ -s alone ]
	cmp alone traced
	counted tracer 1
}

@test "a crash inside a region still gives the profile" {
	run -134 measure -r crasher flow crash
	holds 'r("crasher") | .calls == 1 and .unfinished == 1'
}

@test "a handler on an alternate stack is nested in what it interrupts" {
	measure -r raiser -r work signals alternate-stack
	holds '.regions[] | .calls == 3 and .unwound == 0'
	holds 'faults("raiser").total >= 15'
}

@test "the program's own SIGTRAP reaches its handler, or stays blocked, pending or ignored" {
	measure -r work signals own-traps
	counted work 3
	measure -r work signals blocked
	counted work 4
}

@test "no call is lost or counted twice in a storm of signals" {
	guest env SIGNAL_COUNT=30 perforate -q --engine="$ENGINE" -r work -o out.json signals storm >calls
	fetch_profile
	counted work "$(cat calls)"
	holds 'r("work").unwound == 0'
}

@test "a fault in a probed instruction shows its own address, and is one call" {
	measure -r reader signals fault
	counted reader 1
}

@test "an ignored signal does not interrupt epoll_wait" {
	measure -r work signals ignored
	counted work 1
}

@test "a stream of ignored signals does not keep epoll_wait from timing out, or from being interrupted" {
	measure -r poll_twice waits polling
	holds 'r("poll_twice") | .calls == 1 and (.events.time.marks | index("approximate"))'
}

@test "threads in one region at once are counted apart" {
	measure --per-thread -r work -r meet processes team
	counted work 210 2100
	holds 'r("meet") | .calls == 6 and .outermost == 6'
	holds '[r("work").threads[] | [.calls, .events["page-faults"].total]] | sort == [range(1; 7) | [10 * ., 100 * .]]'
}

@test "threads that take over each other's thread pointer are counted apart" {
	guest env THREAD_COUNT=12 perforate -q --engine="$ENGINE" --per-thread -e page-faults -r work -o - processes short-threads >out.json
	counted work 12 120
	holds '[r("work").threads[].calls] == [range(12) | 1]'
}

@test "fork, vfork, posix_spawn, and exec from a second thread" {
	measure -r work processes children
	counted work 5
	holds 'faults("work").min == 10'
	measure -r replace_program -r work processes exec-from-thread
	holds 'r("replace_program") | .calls == 1 and .unfinished == 1'
	counted work 1 10
}

@test "a library that comes and goes, with its constructor and its versions" {
	measure -r plugin_work@libplugin.so -r versioned loader /bin/libplugin.so
	counted plugin_work@libplugin.so 9 54
	counted versioned 9 15
}

@test "a function of the vDSO, which may lie between the loader's segments" {
	guest env MILLISECONDS=0.001 perforate -q --engine="$ENGINE" -r '__kernel_clock_gettime@[vdso]' -r clock_gettime -o - shares last >out.json
	holds '.regions[0].calls == .regions[1].calls and .regions[0].calls >= 2'
}

@test "an ifunc is the body that was chosen" {
	measure -r chosen ifunc
	counted chosen 4 12
}

@test "a busy server survives attaches and detaches, with its code as it was" {
	# By far the longest command: it emulates a server that never sleeps.
	PATIENCE=300 run -0 guest attach.sh --engine="$ENGINE"
	says replies
	fetch_profile
	holds 'r("handle").calls > 0'
}

@test "groups by argument and by caller, and units" {
	measure -r work --by arg0 --per arg0 slow_calls groups
	holds 'r("work") | .units == 164 and (.groups | map({ (.key): .calls }) | add) == { "0": 400, "1": 4, "4": 40 }'
	measure -r work --by caller slow_calls groups
	holds 'r("work").groups | map({ (.key): .calls }) | add == { "serve": 44, "idle": 400 }'
}

@test "the stacks of the slowest calls, with signed return addresses too" {
	for program in slow_calls slow_calls-protected; do
		measure -r give_up -r parse --slowest 2 $program endings
		holds 'r("give_up").slowest | sort_by(.call) | map(.stack) == [["middle", "...", "endings", "main"], ["middle", "endings", "main"]]'
		holds 'r("parse").slowest[].stack == ["give_up", "middle", "endings", "main"]'
	done
}

@test "wild pointers among the values harm nothing" {
	measure -r greet --by 'str(arg0)' slow_calls pointers | grep unharmed
	holds 'r("greet").groups | map({ (.key): .calls }) | add == { "(unreadable)": 35, "end": 7, "world": 7 }'
}

@test "values by the convention of AAPCS64, and from the frames of unoptimised code" {
	for program in values values-O0 values-c++; do
		guest $program >alone
		values_match --engine="$ENGINE" $program
	done
}

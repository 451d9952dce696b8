#!/usr/bin/env bats
# Bad input gets one message, with the cause and a next step, before the program has done anything.
load helpers

# refused STATUS CAUSE NEXT_STEP ARGUMENT...
refused() {
	run "-$1" perforate "${@:4}"
	says "$2" "$3"
	[ "$(wc -l <<<"$output")" = 2 ] || fail 'not one message of two lines:' "$output"
}

@test "an unknown function" {
	refused 125 "no function 'wrok'" "did you mean 'work'" -r wrok "$(program basic)"
	compile stripped basic.c -s
	refused 125 "no function 'descend'" 'it is stripped' -r descend ./stripped
}

@test "a name that may still come is waited for, and the other results are kept" {
	need_counters
	run -125 perforate -e page-faults -r work -r absent -r f@libabsent.so -o out.json sh -c "$(program basic)"
	says 'watching' 'done' "no function 'absent'" 'libabsent.so was never loaded'
	counted work 3 60
	holds '[.regions[].status] == ["measured", "not-found", "never-loaded"]'
	holds 'r("absent") | .calls == null and .events.time.total == null'
	measure --ignore-missing-regions -r work -r absent "$(program basic)"
	counted work 3 60
}

@test "a line with no code, an unknown file, and no debug information" {
	line=$(grep -n 'on a line with no code' "$DATA/basic.c" | cut -d: -f1)
	refused 125 "basic.c:$line" "$((line + 3))" -r "basic.c:$line-$((line + 5))" "$(program basic)"
	refused 125 'no code from basik.c' "did you mean 'basic.c'" -r basik.c:10-20 "$(program basic)"
	compile bare basic.c -g0
	refused 125 'no debug information' 'rebuild with -g' -r basic.c:10-20 ./bare
}

@test "an address inside an instruction, or outside the code" {
	assemble countdown
	start=$(address_of countdown countdown)
	refused 125 'inside' "$start" -r "$(printf '0x%x-0x%x' $((start + 1)) $((start + $(is_x86 && echo 5 || echo 4))))" ./countdown
	refused 125 '0x99999999' 'objdump' -r 0x99999999 ./countdown
}

@test "a program that is missing, not executable, truncated, 32-bit or foreign" {
	refused 127 'not on PATH' 'give its path' no-such-program
	refused 127 './absent' 'check the path' ./absent
	refused 127 "'report'" 'a command comes before' -q report x.json
	cp "$(program basic)" prog
	refused 127 'not on PATH' 'write ./prog' prog
	chmod -x prog
	refused 126 'Permission denied' 'chmod +x' ./prog
	head -c 3000 "$(program basic)" | install /dev/stdin truncated
	refused 126 'truncated' 'again' -r work ./truncated
	install prog foreign
	printf '\267' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
	refused 126 'another CPU' 'rebuild' -r work ./foreign
	echo '.globl _start; _start: hlt' | as --32 -o small.o
	ld -m elf_i386 -o small small.o
	refused 125 '32-bit' 'rebuild' -r _start ./small
}

@test "an unknown event, set, metric, option or format" {
	program=$(program basic)
	refused 125 "'page-fault-s'" "did you mean 'page-faults'" -e page-fault-s "$program"
	refused 125 "'@cach'" '@cache' -e @cach "$program"
	refused 125 "'x'" 'NAME=FORMULA' --metric 'x=1+' "$program"
	refused 125 "'--regoin'" "did you mean '--region'" --regoin work "$program"
	refused 125 "'--reg'" 'perforate' --reg work "$program"
	refused 125 'needs a value' 'SPEC' -r
	refused 125 "'0'" 'from 1' -n 0 "$program"
	refused 125 "'yaml'" 'markdown' --format yaml "$program"
	refused 125 "'height'" 'calls' --sort-key height "$program"
	refused 125 'no program' './prog' -r work
}

@test "an output that cannot be written" {
	refused 125 'absent/out.json' 'directory' -o absent/out.json "$(program basic)"
	refused 125 'Is a directory' 'another path' -o . "$(program basic)"
	run -125 perforate -q -o /dev/full "$(program basic)"
	says 'No space left'
}

@test "ptrace refused, and a process that is not there" {
	# LeakSanitizer, where perforate is built with it, needs ptrace too.
	ASAN_OPTIONS=detect_leaks=0 run -125 "$(program forbid)" ptrace "$PERFORATE" -r work "$(program basic)"
	says 'ptrace was refused' 'seccomp'
	omits 'done'
	refused 125 'No such process' 'ps' -p 2147483647
}

@test "help fits one screen, examples first, and the man page has every option" {
	run -0 perforate --help
	[ "$(wc -l <<<"$output")" -le 24 ]
	[ "$(wc -L <<<"$output")" -le 80 ]
	[[ $(sed -n 2p <<<"$output") == '  perforate -r '* ]]
	need man
	run -0 env MANWIDTH=200 LC_ALL=C man --warnings -l "$ROOT/docs/perforate.1"
	omits 'warning:'
	perforate --help=all | grep -oE '^ +(-. )?--[a-z-]+' | grep -oE -- '--[a-z-]+' >listed
	mapfile -t names <listed
	[ "${#names[@]}" -gt 30 ]
	says "${names[@]}"
}

@test "make install honours PREFIX and DESTDIR" {
	make -s -C "$ROOT" -o "$BUILD/perforate" install BUILD="$BUILD" PREFIX=/opt/p DESTDIR="$PWD/stage"
	[ -f stage/opt/p/share/man/man1/perforate.1 ]
	run -0 stage/opt/p/bin/perforate -v
	says perforate
}

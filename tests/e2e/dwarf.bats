#!/usr/bin/env bats
# DWARF that libdw does not read unaided, and DWARF that cannot be read at all.
load helpers

# build COMPILER [FLAG...]: makes ./units from three objects.
build() {
	"$1" -O2 -g "${@:2}" -c "$DATA"/units/{main,early,late}.c
	"$1" "${@:2}" -o units main.o early.o late.o
}

lines() {
	echo "lines=step.h:$(line_of units/step.h FIRST)-$(line_of units/step.h LAST)"
}

is_whole() {
	holds "faults(\"$1\").marks | index(\"partial\") | not"
}

# is_partial REGION REASON
is_partial() {
	holds "faults(\"$1\").marks | index(\"partial\")"
	holds "r(\"$1\").notes | any(contains(\"$2\"))"
}

is_understood() {
	measure -r step -r "$(lines)" "${1:-./units}"
	counted step 60
	counted lines 60
	is_whole step
	is_whole lines
}

# overwrite FILE SECTION OFFSET BYTES, which are as printf %b takes them.
overwrite() {
	local start
	start=$(readelf -S -W "$1" | sed 's/^.*\] //' | awk -v name="$2" '$1 == name { print $4 }')
	printf %b "$4" | dd of="$1" bs=1 seek=$((0x$start + $3)) conv=notrunc status=none
}

# Where the second unit, which is early.c, starts in a section.
second_unit() {
	objcopy --dump-section "$1=section" units /dev/null
	echo $(($(od -An -tu4 -N4 section) + 4))
}

need_zstd_sections() {
	objcopy --help | grep zstd >/dev/null || skip_for_machine 'binutils is older than 2.40'
}

@test "zstd in the program, in its debug file, in .dwo files and in the file of dwz" {
	need dwz
	need_zstd_sections
	build gcc
	objcopy --compress-debug-sections=zstd units
	readelf -t units | grep ZSTD
	is_understood
	objcopy --only-keep-debug --compress-debug-sections=zstd units units.debug
	objcopy --strip-all --add-gnu-debuglink=units.debug units
	is_understood
	build gcc -gsplit-dwarf
	for file in units ./*.dwo; do objcopy --compress-debug-sections=zstd "$file"; done
	is_understood
	build gcc
	cp units twin
	dwz -r -m common units twin
	for file in units common; do objcopy --compress-debug-sections=zstd "$file"; done
	is_understood
}

@test "packages of split DWARF 4 and 5" {
	need clang
	need llvm-dwp
	for words in 'gcc -gdwarf-4' 'clang -gdwarf-4' 'clang -gdwarf-5' 'clang -gdwarf-4 -fsplit-dwarf-inlining'; do
		echo "$words"
		read -ra command <<<"$words"
		build "${command[@]}" -gsplit-dwarf
		llvm-dwp main.dwo early.dwo late.dwo -o units.dwp
		rm ./*.dwo
		is_understood
		# These copies are in several pieces, which are described by lists of ranges.
		COMPILER=${command[0]} compile inlined.o inlined.c -c -gsplit-dwarf "${command[@]:1}"
		"${command[0]}" -o inlined late.o inlined.o -Wl,--defsym=total=0
		llvm-dwp inlined.dwo -o inlined.dwp
		rm inlined.dwo
		measure -r pick ./inlined
		counted pick 30 60
	done
}

@test "Rust's packed debug information" {
	need rustc
	# Before Rust 1.65 this is an unstable option.
	RUSTC_BOOTSTRAP=1 rustc -Zunstable-options -O -g -Csplit-debuginfo=packed "$DATA/headings.rs"
	[ -e headings.dwp ]
	measure -r core::ptr::read_volatile -r headings::opaque ./headings
	counted headings::opaque 8
	holds 'r("core::ptr::read_volatile").calls >= 8'
	is_whole headings::opaque
}

@test ".dwo files that were moved along with the program" {
	mkdir built
	(cd built && build gcc -gsplit-dwarf)
	mv built moved
	is_understood moved/units
}

@test "dwz in the form of DWARF 5, and without its shared file" {
	need dwz
	for flag in --dwarf-5 --relative; do
		build gcc -gdwarf-5
		cp units twin
		dwz "$flag" -m common units twin
		is_understood
		rm common
		measure -r early ./units
		is_partial early 'common, which holds a part of it, is missing'
	done
}

@test "a missing, stale or damaged .dwo marks what it could affect, and nothing else" {
	build gcc -gsplit-dwarf
	rm late.dwo
	main=$(address_of units main)
	measure -r step -r "$(lines)" -r getppid -r "address=$main" -r 'earl?' ./units
	counted step 40
	is_partial step 'late.dwo nor units.dwp is there'
	is_partial lines late.dwo
	is_whole getppid
	is_whole address
	holds '.notes | any(contains("may match more functions"))'
	run -0 perforate functions ./units
	says 'inlined functions may be missing' late.dwo
	cp early.dwo late.dwo
	measure -r step ./units
	is_partial step 'late.dwo: it is from another build'
	echo text >units.dwp
	measure -r step ./units
	is_partial step 'units.dwp: it is not an ELF file'
}

@test "one unit of an unknown version is passed over, and the others are read" {
	build gcc
	overwrite units .debug_info $(($(second_unit .debug_info) + 4)) '\x63'
	measure -r step ./units
	is_partial step 'cannot be read'
	holds 'r("step").calls | . == 30 or . == 50'
}

@test "entries that end in nonsense" {
	build gcc
	overwrite units .debug_info $(($(second_unit .debug_info) + 46)) '\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x7f'
	measure -r step ./units
	counted step 50
	is_partial step 'debug information of early.c'
}

@test "one line table that cannot be read" {
	build gcc
	overwrite units .debug_line $(($(second_unit .debug_line) + 4)) '\x63'
	measure -r "$(lines)" -r late ./units
	counted lines 50
	is_partial lines 'line table of early.c'
	is_whole late
	run -125 perforate -r early.c:8-10 ./units
	says 'line table of early.c' 'invalid DWARF version'
	omits 'with -g'
}

@test "a section that cannot be unpacked" {
	need_zstd_sections
	for method in zlib zstd; do
		build gcc
		objcopy --compress-debug-sections=$method units
		overwrite units .debug_info 24 'nonsense'
		measure -r step ./units
		counted step 30
		is_partial step '.debug_info cannot be unpacked'
		for spec in "$(lines)" absent; do
			run -125 perforate -r "$spec" ./units
			says '.debug_info cannot be unpacked'
			omits 'with -g'
		done
	done
}

@test "stabs are not taken for a lack of -g" {
	build gcc -g0
	echo stabs >section
	objcopy --add-section .stab=section units
	run -125 perforate -r "$(lines)" ./units
	says 'is stabs'
	omits 'with -g'
}

@test "a line that clang does not flag as a statement, in one of its copies" {
	need clang
	build clang
	is_understood
	holds 'faults("lines").marks == []'
}

@test "the lines of a dropped function are not taken for those of the code at their addresses" {
	{
		echo "#include \"$DATA/units/step.h\""
		echo 'void dropped(void) {'
		for ((i = 0; i < 600; i++)); do echo 'step(total);'; done
		echo '}'
		echo "#include \"$DATA/units/main.c\""
	} >large.c
	gcc -O2 -g -fPIE -pie -ffunction-sections -Wl,--gc-sections -o units large.c "$DATA"/units/{early,late}.c
	is_understood
}

@test "a line table with long instructions of a vendor's own, as Zig pads with" {
	gcc -O2 -g -fno-reorder-functions -gno-as-loc-support -gno-variable-location-views -dA -S "$DATA/units/late.c"
	awk '/set address/ && !done++ { print ".byte 0; .uleb128 1000; .byte 0x80; .fill 999, 1, 4" } 1' late.s >padded.s
	grep -F .fill padded.s
	gcc -O2 -g -o units "$DATA"/units/{main,early}.c padded.s
	is_understood
}

@test "a program that BOLT has rearranged" {
	need clang
	need_x86 'the use of BOLT'
	command -v llvm-bolt-19 >/dev/null || skip_for_machine 'its release has no package of BOLT 19'
	for words in 'gcc -gdwarf-4' 'gcc -gdwarf-5' 'gcc -gdwarf-5 -gsplit-dwarf' 'clang -gdwarf-4' 'clang -gdwarf-5 -gsplit-dwarf'; do
		echo "$words"
		read -ra command <<<"$words"
		COMPILER=${command[0]} compile inlined.o inlined.c -c "${command[@]:1}"
		"${command[0]}" -Wl,--emit-relocs -o inlined inlined.o
		llvm-bolt-19 inlined -o bolted -update-debug-sections -reorder-blocks=reverse -split-functions \
			-split-strategy=random2 >/dev/null
		measure -r pick -r hash -r spend ./bolted
		counted pick 30
		counted hash 20
		counted spend 100
		is_whole pick
	done
}

@test "a section for each basic block, as Propeller has them" {
	need clang
	need_x86 -fbasic-block-sections
	COMPILER=clang compile inlined inlined.c -fbasic-block-sections=all
	nm inlined | grep first_user.__part
	measure -r pick -r first_user ./inlined
	counted pick 30 60
	counted first_user 12 120
}

@test "copies have the name of their function's symbol, where DWARF spells it otherwise" {
	need gfortran
	gfortran -O2 -g -o contained "$DATA/contained.f90"
	measure -r bump ./contained
	holds 'r("bump") | .calls == 12 and .inlined_copies > 0'
}

@test "a function that begins with inlined code has its own place" {
	need rustc
	need clang
	rustc -O -g "$DATA/headings.rs"
	measure -r headings::opaque ./headings
	holds "r(\"headings::opaque\").location == \"headings.rs:$(line_of headings.rs HEADING)\""
	run -0 perforate functions ./headings headings::opaque
	says "headings.rs:$(line_of headings.rs HEADING)"
	build clang
	measure -r late ./units
	holds 'r("late").location | startswith("late.c:")'
}

@test "functions of a C++20 module have the names of the source" {
	g++ -std=c++20 -fmodules-ts -O2 -g -o module -x c++ "$DATA/named_module.cppm" "$DATA/named_module_user.cppm"
	nm module | grep W5audio || skip_for_machine 'its g++ does not put modules in names'
	measure -r Track::mute -r effects::echo -r 'typed=effects::echo(Track &, int)' -r 'Track::m*' ./module
	counted Track::mute 6
	counted effects::echo 6
	counted typed 6
}

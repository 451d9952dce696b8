#!/usr/bin/env bats
# Ways to name a region in C, in programs built in many ways. The sources give the right counts.
load helpers

basic_is_right() {
	measure -r work -r outer -r descend -r idle -- "$@"
	used_engine "${ENGINE:-patch}"
	counted work 3 60 60
	counted outer 1 65 5
	counted descend 5 10 10
	holds 'r("descend").outermost == 1 and (faults("work") | .min == 10 and .p50 == 20 and .max == 30)'
	holds 'r("idle") | .status == "never-called" and .calls == 0 and .events.time.total == 0 and .events.time.p50 == null'
}

@test "nested and recursive functions, in every way of linking" {
	is_x86 && protection=-fcf-protection=full || protection=-mbranch-protection=standard
	for flags in -pie -no-pie -static -static-pie -O0 "$protection" -fuse-ld=lld '-fno-plt -Wl,-z,now' -flto; do
		read -ra words <<<"$flags"
		compile basic basic.c "${words[@]}"
		basic_is_right ./basic
	done
}

@test "a program from clang" {
	need clang
	COMPILER=clang compile basic basic.c
	basic_is_right ./basic
}

@test "musl, dynamic and static" {
	need musl-gcc
	for flag in -pie -static; do
		COMPILER=musl-gcc compile basic basic.c "$flag"
		basic_is_right ./basic
	done
}

@test "a stripped program, by its exported names" {
	compile basic basic.c -rdynamic -s
	basic_is_right ./basic
}

@test "a program on PATH, behind a script, or started by the loader" {
	cp "$(program basic)" 'my prog'
	printf '#!/bin/sh\n"%s"\n' "$PWD/my prog" >script
	chmod +x script
	PATH=$PWD:$PATH basic_is_right 'my prog'
	basic_is_right ./script
	basic_is_right "$(readelf -p .interp 'my prog' | grep -o '/.*')" './my prog'
}

@test "a glob gives a region for each function, and a label renames" {
	measure -r '*d*e*@basic' -r 'hot=work' -r 'both=*or?' "$(program basic)"
	counted descend 5 10
	counted idle 0 0
	counted hot 3 60
	holds 'r("both").calls >= 3'
}

@test "names match whole, never by substring" {
	run -125 perforate -r wor "$(program basic)"
	says "no function 'wor'"
	omits 'done'
}

@test "without -r, the whole run is one call" {
	measure "$(program processes)" team
	holds 'r("(program)") | .calls == 1 and .unfinished == 0'
	holds 'faults("(program)").total | between(2100; 2600)'
}

@test "addresses in a stripped program: a function by its unwind table, and a range" {
	compile basic basic.c
	start=$(address_of basic work)
	end=0x$(objdump -d --disassemble=work basic | awk '/\tret/ { sub(":", "", $1); print $1 }')
	strip basic
	measure -r "inside=$(printf '0x%x' $((start + 1)))" -r "range=$start-$end" ./basic
	counted inside 3 60
	counted range 3 60
}

@test "a range ends at a global label, and at a return that comes first" {
	compile labels labels.c
	for start in stages first_label; do
		measure -r "range=$(address_of labels $start)-$(address_of labels second_label)" ./labels
		counted range 4 8
		holds 'r("range") | .outermost == 4 and .unfinished == 0'
	done
}

@test "line ranges and inlined copies, from gcc and clang at each level" {
	need clang
	first=$(line_of inlined.c FIRST) last=$(line_of inlined.c LAST)
	loop=$(line_of inlined.c LOOP) after=$(line_of inlined.c AFTER)
	for compiler in gcc clang; do
		for flags in -O0 -O1 -O2 -O3 -Os '-O2 -flto -fuse-ld=lld'; do
			[ $compiler = clang ] || flags=${flags% -fuse*}
			read -ra words <<<"$flags"
			echo "$compiler $flags"
			COMPILER=$compiler compile inlined inlined.c "${words[@]}"
			measure -r pick -r "body=inlined.c:$first-inlined.c:$last" -r "loop=inlined.c:$loop-$after" ./inlined
			counted pick 30 60
			counted body 4 28
			counted loop 1 6
			measure -r divisor -r hash -r "inner=inlined.c:$(line_of inlined.c INNER)-$(line_of inlined.c BEYOND)" ./inlined
			counted divisor 20
			counted hash 20
			counted inner 20 60
		done
	done
}

@test "a file name with hyphens, and another delimiter" {
	cp "$DATA/inlined.c" my-file-2.c
	gcc -O2 -g -I"$DATA" -o prog my-file-2.c
	first=$(line_of inlined.c FIRST) last=$(line_of inlined.c LAST)
	measure -r "a=my-file-2.c:$first-my-file-2.c:$last" ./prog
	counted a 4 28
	measure --range-inner-delim '~' -r "a=my-file-2.c:$first~my-file-2.c:$last" ./prog
	counted a 4 28
}

@test "clones and cold parts belong to their function" {
	compile clones clones.c -O3
	run -0 nm clones
	says scaled.constprop checked.cold
	measure -r scaled -r checked ./clones
	counted scaled 20 50
	counted checked 10 12
	run -125 perforate --exclude-clones -r scaled ./clones
	says "no function 'scaled'"
}

@test "an ifunc is the body that was chosen, however it is bound" {
	for flag in -Wl,-z,lazy -Wl,-z,now -static; do
		compile ifunc ifunc.c "$flag"
		measure -r chosen -r memcpy -r cloned ./ifunc
		counted chosen 4 12
		counted cloned 1 2
		before=$(jq '.regions[1].calls' out.json)
		measure -r chosen -r memcpy ./ifunc copy
		holds "r(\"memcpy\").calls - $before == 1000"
	done
}

@test "names that share a body are reported as such" {
	measure -r twin -r memcpy "$(program ifunc)" copy
	holds 'r("twin") | .calls == 1 and .shares_body_with == ["copy_all"]'
	holds 'r("memcpy").shares_body_with | index("memmove") != null'
}

@test "a library that comes and goes, with its constructor and its versions" {
	compile libplugin.so.3 plugin.c -shared -fPIC -Wl,--version-script="$DATA/plugin.map"
	measure -r plugin_work@libplugin.so -r versioned -r versioned@PLUGIN_1 "$(program loader)" ./libplugin.so.3
	counted plugin_work@libplugin.so 9 54
	counted versioned 9 15
	counted versioned@PLUGIN_1 3 3
}

@test "a library in another mount namespace" {
	unshare -rm true || skip_for_machine 'mount namespaces are not permitted'
	compile libplugin.so plugin.c -shared -fPIC -Wl,--version-script="$DATA/plugin.map"
	mkdir hidden
	measure -r plugin_work -- unshare -rm sh -c "mount -t tmpfs none hidden && cp libplugin.so hidden &&
		$(program loader) hidden/libplugin.so"
	counted plugin_work 9 54
}

@test "5,000 regions at once" {
	seq 5000 | awk '{ printf "void f%d(void) { __asm__ volatile(\"\"); }\n", $1; calls = calls "f" $1 "();" }
		END { print "int main(void) {" calls "f77(); }" }' >many.c
	gcc -o many many.c
	measure -r 'f*@many' ./many
	holds '[.regions[] | select(.name | test("^f[0-9]+$")).calls] | length == 5000 and add == 5001'
	counted f77 2
}

#!/usr/bin/env bats
# Messages that must give the true cause, and globs that name files.
load helpers

with_little_memory() {
	(ulimit -v 200000 && exec "$PERFORATE" "$@")
}

@test "running out of memory is said, while reading and while parsing" {
	need_unsanitized 'a sanitizer needs terabytes of address space'
	truncate -s 300M large.json
	awk 'BEGIN { printf "["; for (i = 0; i < 4000000; i++) printf "{},"; print "{}]" }' >many.json
	for file in large.json many.json; do
		run -125 with_little_memory report $file
		says 'perforate: out of memory'
	done
}

@test "--count blames an IPC namespace, and not a limit" {
	need_x86 --count
	unshare -ri true || skip_for_machine 'IPC namespaces are not permitted'
	run -0 perforate --count -r spend -- unshare -ri "$(program inlined)"
	says 'IPC namespace'
	omits ulimit
}

@test "one long name does not widen the other rows" {
	long=part_$(printf 'n%.0s' {1..600})
	for name in part_{1..12} "$long"; do echo "void $name(void) {}"; done >parts.c
	echo "int main(void) { $(printf '%s();' part_{1..12} "$long") }" >>parts.c
	gcc -o parts parts.c
	perforate -r 'part_*@parts' ./parts 2>table
	grep -E "^$long +1 " table
	grep -E '^part_12 {1,9}1 ' table
}

@test "functions suggests only the stars that a glob lacks" {
	run -0 perforate functions "$(program inlined)" '*absent*'
	says "matches '*absent*'"
	omits '**'
	run -0 perforate functions "$(program inlined)" 'absent*'
	says "as in '*absent*'"
}

@test "@FILE takes a glob" {
	for name in one two; do
		echo "static void __attribute__((noipa)) work(void) {} void $name(void) { work(); }" |
			gcc -shared -fPIC -x c -o "libpart_$name.so.1" -
	done
	echo 'void one(void), two(void); static void __attribute__((noipa)) work(void) {}
		int main(void) { work(); one(); one(); two(); two(); two(); two(); }' >main.c
	gcc -o main main.c "$PWD"/libpart_*
	measure -r 'both=work@libpart_*' -r 'stem=work@libpart_t??.so' -r 'all=work@*' -r "path=work@$PWD/*_one*" ./main
	counted both 6
	counted stem 4
	counted all 7
	counted path 2
	run -125 perforate -r 'absent@libpart_*' ./main
	says "no function 'absent' in libpart_*"
	run -125 perforate -r 'work@libother*' ./main
	says 'libother* was never loaded'
}

@test "a glob after @ waits for files that are loaded later" {
	run -0 perforate -q -o out.json -r 'spend@*' -- env "$(program inlined)"
	counted 'spend@*' 100
}

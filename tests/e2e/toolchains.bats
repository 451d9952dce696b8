#!/usr/bin/env bats
# What compilers, linkers and runtimes do that a plain C program does not show.
load helpers

# build_go OUTPUT [FLAG...]
build_go() {
	CC=gcc CGO_ENABLED=1 GOCACHE=$PROGRAMS/go GOPATH=$PROGRAMS/gopath go build -o "$@" "$DATA/cgo/sums.go"
}

# build_habits [FLAG...]
build_habits() {
	need_x86
	compile habits habits.c "$DATA/habits.S" -DGUARD="${GUARD:-guard}" "$@"
}

# Clears e_shoff, e_shnum and e_shstrndx, as sstrip does.
drop_section_headers() {
	dd if=/dev/zero of="$1" bs=1 seek=40 count=8 conv=notrunc status=none
	dd if=/dev/zero of="$1" bs=1 seek=60 count=4 conv=notrunc status=none
	readelf -S "$1" | grep 'no sections' >/dev/null
}

@test "a stripped cgo program has its functions where its symbols had them, with any linker" {
	need go
	need ld.lld
	for flags in 'exe bfd' 'pie bfd' 'pie lld'; do
		read -r mode linker <<<"$flags"
		build_go sums -buildmode="$mode" -ldflags="-linkmode=external -extldflags=-fuse-ld=$linker"
		address=$(address_of sums main.descend)
		strip sums
		cp sums bare
		drop_section_headers bare
		for program in sums bare; do
			run -0 perforate --dry-run -r main.descend "./$program"
			says "$address"
			prints 12250 measure -r 'main.*' "./$program"
			holds 'r("main.descend") | .calls == 500 and .outermost == 10 and .unwound == 0'
		done
	done
}

@test "a Go function table that disagrees with the runtime's own record is not used" {
	need go
	build_go sums -ldflags=-s
	prints 12250 measure -r main.descend ./sums
	# One function fewer, so the table ends before the code does.
	table=$((16#$(readelf -SW sums | sed -n 's/.* \.gopclntab *PROGBITS *[0-9a-f]* \([0-9a-f]*\) .*/\1/p')))
	count=$(($(od -An -tu2 -j$((table + 8)) -N2 sums) - 1))
	printf '%b' "$(printf '\\x%02x\\x%02x' $((count % 256)) $((count / 256)))" |
		dd of=sums bs=1 seek=$((table + 8)) conv=notrunc status=none
	run -125 perforate -r main.descend ./sums
	says "no function 'main.descend'"
}

@test "Go in a library is counted as in a program, whether it is linked, opened or static" {
	need go
	build_go libsums.so -buildmode=c-shared
	compile opens cgo/host.c
	compile linked cgo/host.c -Wl,--no-as-needed ./libsums.so
	build_go libsums.a -buildmode=c-archive
	compile static cgo/host.c -rdynamic -Wl,-u,Sum libsums.a
	for command in ./linked ./static './opens ./libsums.so'; do
		read -ra words <<<"$command"
		for option in --engine=auto --engine=trap --count; do
			prints 12250 perforate -q "$option" -o out.json -r main.descend -r add_up -r main "${words[@]}"
			holds 'r("main.descend") | .calls == 500 and .outermost == 10 and .unwound == 0'
			holds 'r("add_up", "main") | .calls == 1 and .unwound == 0 and .unfinished == 0'
		done
	done
}

@test "an async fn is measured by its body, and its calls are polls" {
	need rustc
	need_x86 --count
	for flags in '-g -Copt-level=0' '-g -Copt-level=2' '-g -Copt-level=2 -Csymbol-mangling-version=v0' -Copt-level=0; do
		read -ra words <<<"$flags"
		rustc --edition 2021 "${words[@]}" -o futures "$DATA/futures.rs"
		# Without debug information, only a function of the newer runtimes tells a future from a closure.
		[ "${words[0]}" = -g ] || nm futures | grep panic_const_async_fn_resumed >/dev/null || continue
		for specs in 'futures::fetch futures::work futures::boxed futures::with_closure' 'futures::*'; do
			read -ra words <<<"$specs"
			run -0 perforate --count -o out.json "${words[@]/#/--region=}" ./futures
			says 'async fn'
			holds 'r("futures::fetch") | .calls == 15 and (.notes | any(test("each poll")))'
			holds 'r("futures::fetch").events.instructions.total > r("futures::work").events.instructions.total'
			holds 'r("futures::boxed") | .calls == 5 and (.notes | any(test("async block.*futures::boxed::.*closure")))'
			holds 'r("futures::with_closure") | .calls == 5 and (.notes | any(test("async")) | not)'
		done
	done
}

@test "an inlined Rust function that catches a panic is not unwound" {
	need rustc
	for flag in -Clto=off -Clto=fat; do
		rustc --edition 2021 -g -Copt-level=2 "$flag" -o futures "$DATA/futures.rs"
		measure -r futures::survive ./futures panic
		holds 'r("futures::survive") | .calls == 1 and .unwound == 0'
	done
}

@test "with control-flow integrity, direct and indirect calls each count once" {
	need clang
	need ld.lld
	for lto in full thin; do
		for tables in -fsanitize-cfi-canonical-jump-tables -fno-sanitize-cfi-canonical-jump-tables; do
			COMPILER=clang compile hardened hardened.c -fuse-ld=lld -fvisibility=hidden -fsanitize=cfi-icall \
				-fno-sanitize-ignorelist -flto=$lto $tables
			nm hardened | grep 'global_step\.cfi' >/dev/null
			prints 'done' measure -r '*_step*' -r puts ./hardened
			holds '[.regions[] | [.name, .calls]] | sort == [["global_step", 20], ["local_step", 20], ["puts", 1]]'
		done
	done
}

@test "a glob leaves the type hash before a function alone" {
	build_habits
	measure -r '*typed@habits' ./habits typed
	holds '[.regions[] | [.name, .calls]] | sort == [["call_typed", 10], ["typed", 10]]'
}

@test "a symbol without a size ends where its code does" {
	for flag in -DUNWIND_TABLES -UUNWIND_TABLES; do
		build_habits $flag
		perforate hot -q -o out.json ./habits unnamed
		sampled '.samples.count > 10 and self("sizeless") < 0.1'
		measure -r sizeless ./habits unnamed
		holds 'r("sizeless").calls == 1 and faults("sizeless").marks == []'
	done
}

@test "a library without section headers has its symbols, versions and unwind tables read" {
	COMPILER=g++ compile shapes shapes.cc
	for name in libc.so.6 libstdc++.so.6 libgcc_s.so.1; do
		cp "$(gcc -print-file-name=$name)" .
		drop_section_headers $name
	done
	nm -D --defined-only "$(gcc -print-file-name=libgcc_s.so.1)" | awk '$2 == "T" { sub(/@.*/, "", $3); print $3 }' | sort -u >expected
	perforate functions ./libgcc_s.so.1 | cut -f1 | sort -u | diff expected -
	version=$(nm -D "$(gcc -print-file-name=libstdc++.so.6)" | sed -n 's/.* T __cxa_throw@@//p')
	LD_LIBRARY_PATH=$PWD measure --skip 1 -r thrower -r "__cxa_throw@$version" ./shapes
	holds "r(\"__cxa_throw@$version\") | .calls == 4 and .files == [\"$PWD/libstdc++.so.6\"]"
	holds 'r("thrower").unwound == 4 and faults("thrower").marks == []'
}

@test "without section headers, each kind of hash table gives the symbols, and unwind tables the other functions" {
	for style in sysv gnu; do
		compile whole hardened.c -rdynamic -Wl,--hash-style=$style
		strip -o bare whole
		drop_section_headers bare
		prints 'done' measure -r global_step -r "local=$(address_of whole local_step)" ./bare
		counted global_step 20
		counted local 20
		holds '[.regions[].events["page-faults"].marks[]] == []'
	done
}

@test "a longjmp is followed when the pointer guard is not in the thread's control block" {
	for case in 'guard kernel' '__pointer_chk_guard own' '__pointer_chk_guard_local own'; do
		read -r name mode <<<"$case"
		GUARD=$name build_habits
		measure -r leaves ./habits "$mode"
		counted leaves 1 3
		holds 'r("leaves").unwound == 1 and faults("leaves").marks == []'
	done
}

@test "a function that takes its arguments off the stack returns as any other" {
	build_habits
	for option in --engine=patch --engine=trap --count; do
		perforate -q $option -o out.json -r pops_and_pushes -r moves_address -r jumps_on -r call_with_two ./habits pops
		holds '[.regions[] | [.calls, .unwound]] == [[20, 0], [20, 0], [20, 0], [60, 0]]'
		holds '[.regions[].notes[]] | any(test("not seen")) | not'
	done
	holds '[.regions[].events.instructions.total] == [20 * 5, 20 * 5, 20 * (1 + 2), 60 * 4 + 20 * 13]'
}

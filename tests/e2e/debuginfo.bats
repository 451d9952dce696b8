#!/usr/bin/env bats
# Places and forms in which debug information is kept.
# shellcheck disable=SC2030,SC2031 # teardown runs in the same shell as its test.
load helpers

# Needs symbols, lines and inlined copies.
is_understood() {
	measure -r pick -r spend -r "body=inlined.c:$(line_of inlined.c FIRST)-$(line_of inlined.c LAST)" ./inlined
	counted pick 30 60
	counted spend 100
	counted body 4 28
}

split_off_debug() {
	compile inlined inlined.c -Wl,--build-id
	objcopy --only-keep-debug inlined "$1"
	strip inlined
	ID=$(readelf -n inlined | awk '/Build ID/ { print $3 }')
	run -125 perforate -r spend ./inlined
	says "no function 'spend'"
}

@test "DWARF 2 to 5, compressed and split, from gcc and clang" {
	need clang
	for compiler in gcc clang; do
		for flags in -gdwarf-2 -gdwarf-3 -gdwarf-4 -gdwarf-5 -gz '-gdwarf-4 -gsplit-dwarf' '-gdwarf-5 -gsplit-dwarf'; do
			read -ra words <<<"$flags"
			echo "$compiler $flags"
			COMPILER=$compiler compile inlined.o inlined.c -c "${words[@]}"
			"$compiler" "${words[@]}" -o inlined inlined.o
			is_understood
		done
	done
}

@test "a debuglink, and not one whose file has changed" {
	split_off_debug symbols.debug
	objcopy --add-gnu-debuglink=symbols.debug inlined
	is_understood
	compile symbols.debug inlined.c -O0
	run -125 perforate -r spend ./inlined
	says "no function 'spend'"
}

@test "a folder of build ids" {
	split_off_debug symbols
	install -D symbols "debug/.build-id/${ID:0:2}/${ID:2}.debug"
	PERFORATE_DEBUG_PATH=$PWD/debug is_understood
}

@test "dwz" {
	need dwz
	compile inlined inlined.c
	compile other inlined.c
	dwz -m "$PWD/common.debug" inlined other
	readelf -S -W inlined | grep gnu_debugaltlink
	is_understood
}

@test "MiniDebugInfo" {
	split_off_debug symbols
	strip --strip-debug symbols
	xz symbols
	objcopy --add-section .gnu_debugdata=symbols.xz inlined
	measure -r spend ./inlined
	counted spend 100
}

@test "debuginfod, on a loopback server" {
	need python3
	split_off_debug symbols
	install -D symbols "served/buildid/$ID/debuginfo"
	python3 -u -m http.server --bind 127.0.0.1 --directory served 0 >server.log 2>&1 3>&- &
	SERVER=$!
	eventually grep -q port server.log
	port=$(sed -n 's/.* port \([0-9]*\).*/\1/p' server.log)
	no_proxy=127.0.0.1 DEBUGINFOD_CACHE_PATH=$PWD/cache DEBUGINFOD_URLS=http://127.0.0.1:$port is_understood
}

teardown() {
	[ -z "${SERVER:-}" ] || kill "$SERVER"
}

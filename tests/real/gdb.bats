#!/usr/bin/env bats
load real

# gdb is C++, and each of its errors is an exception that passes through many frames.
@test "gdb, which throws" {
	need gdb
	# shellcheck disable=SC2034 # The helpers read it.
	INPUT=commands
	for ((i = 0; i < 20; i++)); do printf '%s\n' 'print 1 / 0' 'print missing' "print $i * 2"; done >commands
	alone 0 gdb -q -nx
	under_glob '*@libstdc++.so.6' '*@libgcc_s.so.1' '*@libc.so.6'
	under_each_engine '__cxa_*@libstdc++.so.6' '_Unwind_R*@libgcc_s.so.1' 'rl_*@libreadline.so.8'
	holds 'r("__cxa_throw") | .calls >= 40 and .unwound == .calls' jumps.json
	under_hot
}

# Prints a line at each call of a function in the C library: "@" and what gdb's printf makes of the format and value.
seen_by_gdb() {
	as_user gdb -q -nx -batch -ex 'set breakpoint pending on' -ex 'catch load libc.so' -ex run -ex delete \
		-ex "dprintf *$1,\"@$2\\n\",$3" -ex continue --args "${@:4}" 2>&1 | sed -n 's/^@//p'
}

@test "the values in perl's calls of the C library are those that gdb reads" {
	need gdb
	need perl
	local libc id function format value
	libc=$(ldd "$(command -v perl)" | awk '/libc\.so/ { print $3 }')
	id=$(readelf -n "$libc" | awk '/Build ID/ { print $3 }')
	[ -e "/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug" ] || skip 'libc6-dbg is not installed'
	export PERL_HASH_SEED=1
	# shellcheck disable=SC2016 # These are perl's variables.
	alone 0 perl -e 'use POSIX; strftime("%$_", 0, 0, 0, 1, length($_ x 3), 90 + ord() % 7) for qw(a b Y j)'
	while read -r function format value; do
		seen_by_gdb "$function" "$format" "$(sed -E 's/^str\((.*)\)/\1/' <<<"$value")" "${COMMAND[@]}" | sort >expected
		[ -s expected ]
		under values -r "$function@libc.so.6" --by "$value"
		jq -r '.regions[0].groups[] | .key as $key | range(.calls) | $key' values.json | sort | diff expected -
	done <<-'END'
		getenv %s str(name)
		newlocale %d category_mask
		strftime %s str(format)
		strftime %d tp->tm_year
	END
}

#!/usr/bin/env bats
load real

prepare() {
	from_conda_forge rust
	export PATH=$CONDA/bin:$PATH
	note "$(rustc --version)"
}

@test "a Rust program that panics makes the same calls under each engine" {
	prepare
	rustc -O -g work.rs
	alone 0 ./work
	under_glob '*@work' '*@libc.so.6'
	under_each_engine work::check work::tally
	holds 'r("work::check") | .calls == 400 and .unwound == 40' jumps.json
	attach_while_repeating '*@work'
}

@test "rustc itself" {
	prepare
	alone 0 rustc --emit=asm -o - work.rs
	under_glob '*@libc.so.6'
	under_hot
	under_count
}

#!/usr/bin/env bats
load real

prepare() {
	need perl
	export PERL_HASH_SEED=1
	alone 0 perl work.pl
}

@test "perl makes the same calls under each engine" {
	prepare
	under_glob 'Perl_*' '*@libc.so.6'
	under_each_engine 'Perl_pp_*' 'Perl_die*' 'Perl_*sig*' 'Perl_call_*'
}

@test "perl is attached to" {
	prepare
	attach_while_repeating 'Perl_*' '*@libc.so.6'
}

#!/usr/bin/env bats
load real

prepare() {
	need javac
	javac Work.java
	alone 0 java -Xmx64m -XX:-UsePerfData Work
}

@test "a JVM under globs of its libraries, and under hot" {
	prepare
	under_glob '*@libjvm.so'
	under_glob '*@libc.so.6'
	under_hot
}

@test "a JVM makes the same native calls under each engine" {
	prepare
	under_each_engine 'Java_java_util_zip_*@libzip.so' 'deflate*@libz.so.1'
	holds 'r("deflateEnd").calls == 4 * 25' jumps.json
}

@test "a JVM is attached to" {
	prepare
	attach_while_repeating '*@libc.so.6' 'JVM_*@libjvm.so'
}

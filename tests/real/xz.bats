#!/usr/bin/env bats
load real

@test "xz with four threads" {
	need xz
	seq 200000 >numbers
	alone 0 xz -T4 -1 --block-size=100k -c numbers
	under_glob '*@liblzma.so.5' '*@libc.so.6'
	under_each_engine 'lzma_block_*@liblzma.so.5'
	under_hot
}

@test "xz is attached to" {
	need xz
	mkfifo -m 666 pipe
	touch repeat
	start sh -c 'while [ -e repeat ]; do seq 100000 | tee -a numbers; done >pipe'
	start xz -T4 -1 --block-size=100k <pipe >numbers.xz
	eventually test -s numbers.xz
	attach_often "$JOB" '*@liblzma.so.5' '*@libc.so.6'
	rm repeat
	ends_with 0 "$JOB"
	xz -dc numbers.xz | cmp - numbers
}

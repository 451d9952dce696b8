#!/usr/bin/env bats
load real

@test "git, with its children and threads" {
	need git
	cp -r "$ROOT/lib/base" files
	export GIT_{AUTHOR,COMMITTER}_{NAME=name,EMAIL=name@example.org,DATE='2020-01-01 00:00 +0000'}
	alone 0 sh -ec 'rm -rf copy; cp -r files copy; cd copy; git init -q; git add .; git commit -qm first
		git gc -q; git fsck; git grep --threads=4 -c error; git rev-parse HEAD'
	under_glob '*@libz.so.1' '*@libpcre2-8.so.0' {'pthread_*','*fork*','exec*','*alloc'}@libc.so.6
	under_each_engine 'deflate*@libz.so.1'
	under_hot
}

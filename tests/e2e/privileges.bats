#!/usr/bin/env bats
# Tracing takes a program's privileges away, and perforate says so.
load helpers

# The copy of grep is open as descriptor 7, and has no name by which another user could reach it.
PRIVILEGED=/proc/self/fd/7

# make_privileged COMMAND...: applies it to the copy, which must then have more rights than its caller.
make_privileged() {
	[ "$(id -u)" = 0 ] || skip_for_machine 'only root can make a privileged program'
	chmod 700 .
	cp "$(command -v grep)" privileged
	"$@" privileged || skip_for_machine "$1 does not work on its file system"
	exec 7<privileged
	rm privileged
	[ "$(rights_of $PRIVILEGED)" != "$(rights_of grep)" ] || skip_for_machine 'programs gain no privileges'
}

rights_of() {
	setpriv --reuid 65534 --regid 65534 --clear-groups env "$1" -E '^(Uid|Gid|CapPrm)' /proc/self/status
}

is_explained() {
	run -0 as_ordinary_user $PRIVILEGED --version
	says "$1" 'without those privileges' 'as root'
	run -0 as_ordinary_user -q -o - sh -c "$PRIVILEGED --version >/dev/null; true"
	echo "$output" >out.json
	holds "any(.notes[]; contains(\"$1\"))"
}

@test "a set-uid program is explained, also when a child runs it" {
	make_privileged chmod u+s
	is_explained 'is set-uid'
}

@test "a set-gid program is explained" {
	make_privileged chmod g+s
	is_explained 'is set-gid'
}

@test "a program with capabilities is explained" {
	need setcap
	make_privileged setcap cap_net_bind_service=p
	is_explained 'has file capabilities'
}

@test "a set-uid program that cannot be read is explained" {
	make_privileged chmod 4711
	run -0 as_ordinary_user sh -c "$PRIVILEGED --version; true"
	says 'cannot read' 'set-uid'
}

@test "nothing is said where nothing is lost" {
	make_privileged chmod u+s
	run -0 perforate $PRIVILEGED --version
	omits privileges
	run -0 as_ordinary_user setpriv --no-new-privs $PRIVILEGED --version
	omits privileges
}

#!/usr/bin/env bats
# Programs that restrict themselves are unharmed, and what could not be measured in them is marked.
load helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	WAYS=(--engine=patch --engine=trap)
	! is_x86 || WAYS+=(--count)
}

# Runs the mode alone, to ask the machine.
need_mode() {
	local status=0
	"$(program guarded)" "$1" || status=$?
	[ $status != 77 ] || skip_for_machine "its kernel cannot run the mode $1"
	[ $status = 0 ]
}

# unprivileged MODE OPTION...: root is exempt from what these test. Another user may be unable to reach the test's files.
unprivileged() {
	local folder status=0
	folder=$(mktemp -d /tmp/guarded.XXXXXX)
	chmod 755 "$folder"
	install -m 755 "$(program guarded)" "$folder"
	as_ordinary_user -q -o - "${@:2}" "$folder/guarded" "$1" >out.json || status=$?
	rm -r "$folder"
	return $status
}

is_partial() {
	holds "r(\"$1\").events.time.marks | index(\"partial\")"
}

@test "the child of an undumpable process runs clean, stays undumpable, and is missed aloud" {
	for way in "${WAYS[@]}"; do
		unprivileged undumpable-child "$way" -r work
		counted work 100
		is_partial work
		holds 'any(.notes[]; contains("undumpable"))'
	done
}

@test "the child of an undumpable process outlives its parent" {
	for way in "${WAYS[@]}"; do
		unprivileged undumpable-daemon "$way" -r work
		eventually grep -q served out.json
	done
}

@test "an undumpable process is measured until it loads a library" {
	for way in "${WAYS[@]}"; do
		unprivileged undumpable-loader "$way" -r work
		counted work 200
		is_partial work
	done
}

@test "under its own seccomp filter, a program loads a library, starts a thread and keeps its SIGTRAP handler" {
	for way in "${WAYS[@]}"; do
		unprivileged filtered "$way" -r work
		counted work 200
	done
}

@test "an attach that a seccomp filter might kill is refused" {
	need_machine attach
	local as=(env) server
	[ "$(id -u)" != 0 ] || as=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	mkfifo control
	"${as[@]}" /proc/self/fd/7 filtered-server 7<"$(program guarded)" <control >said 3>&- &
	server=$!
	exec 8>control
	eventually grep -q ready said
	for way in "${WAYS[@]}"; do
		run -125 as_ordinary_user "$way" -r work -p $server --duration 10ms
		says 'seccomp filter' 'as root'
	done
	echo more >&8
	exec 8>&-
	wait $server
}

@test "a program's memory is left alone, wherever it lies" {
	need_mode vast
	for way in "${WAYS[@]}"; do
		perforate -q "$way" -r work -o out.json "$(program guarded)" vast
		counted work 300
	done
}

@test "syscall user dispatch catches the calls that it would catch alone, and no others" {
	need_mode dispatching
	for way in "${WAYS[@]}"; do
		perforate -q "$way" -r ask_parent -o out.json "$(program guarded)" dispatching
		counted ask_parent 100
		perforate -q "$way" -r work -o out.json "$(program guarded)" dispatching-with-masks
		holds 'r("work") | .calls == 100 or any(.notes[]; contains("could not be measured"))'
	done
	need_x86 'counting by translation'
	perforate -q --count -o out.json "$(program guarded)" dispatching
	holds '.regions[0].events.instructions.marks | any(. == "partial" or . == "unavailable")'
}

@test "a program may forbid reading the CPU's clock" {
	need_x86 PR_SET_TSC
	need_mode clockless
	for way in "${WAYS[@]}"; do
		perforate -q "$way" -r work -o out.json "$(program guarded)" clockless
		counted work 300
		perforate -q "$way" -r work -o out.json "$(program guarded)" clockless-from-start
		counted work 100
	done
	perforate -q --count -r work -r work_often -o out.json "$(program guarded)" clockless-from-start
	counted work 100
	holds 'r("work").events.instructions.marks == []'
}

@test "a program that asks for a shadow stack gets traps, and none on a call" {
	need_x86 'the shadow stack'
	need_stubs
	local call
	GLIBC_TUNABLES=glibc.cpu.hwcaps=SHSTK perforate -q -r work -o out.json "$(program guarded)" plain
	counted work 200
	holds 'any(.. | strings; contains("shadow stack"))'
	call=$(objdump -d --disassemble=ask_parent "$(program guarded)" | awk '/\tcall/ && !n++ { sub(":", "", $1); print $1 }')
	GLIBC_TUNABLES=glibc.cpu.hwcaps=SHSTK perforate -q -r "call=0x$call-$(printf '0x%x' $((0x$call + 5)))" -o out.json \
		"$(program guarded)" plain
	holds 'any(r("call").notes[]; contains("could not be probed"))'
}

@test "a stream of ignored signals does not keep a timeout from ending" {
	need_x86 'watching a restarted system call'
	need_mode waiting
	for way in "${WAYS[@]}"; do
		perforate -q "$way" -r wait_in_each_way -o out.json "$(program guarded)" waiting
		counted wait_in_each_way 1
		holds 'r("wait_in_each_way").events.time.marks | index("approximate")'
	done
	perforate -q "$(program guarded)" waiting
}

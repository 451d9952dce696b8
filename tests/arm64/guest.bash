# Runs commands in an emulated Arm machine, one for each file of tests, while the checks run here, where they are fast.
# The guest boots when it is first needed, and again after it has died. CPU is QEMU's name for its processor.
load "$(dirname "${BASH_SOURCE[0]}")/../e2e/helpers"

GUEST=$BATS_FILE_TMPDIR/guest
PROGRAMS=$BUILD/arm64/programs
# Instructions are exact only with one CPU and a fixed time for each. That is 2 ns, so cycles are twice instructions.
CLOCK=(-icount 'shift=1,sleep=off')

teardown_file() {
	stop_guest
}

stop_guest() {
	[ ! -s "$GUEST/pid" ] || kill -KILL "$(cat "$GUEST/pid")" 2>/dev/null || true
	rm -rf "$GUEST"
}

# Prints the guest's answer, and returns its status. QEMU exits with 0 even after a panic, so only a verdict counts.
# The console is descriptor 7, which is opened first, as a FIFO loses its contents when the last user closes it.
await_verdict() {
	local answer last
	answer=$(timeout --foreground --signal=KILL "${PATIENCE:-60}" sed -u '/^@verdict [0-9]*$/q; /^@ended$/q' <&7) || true
	last=${answer##*$'\n'}
	if [[ $last == '@verdict '* ]]; then
		printf '%s' "${answer%$'\n'*}"
		return "${last#* }"
	fi
	stop_guest
	[ "$last" = @ended ] && last='ended' || last='hangs'
	fail "$answer" "the guest $last without a verdict" || return 250
}

boot_guest() {
	(
		timeout --foreground --signal=KILL 900 "${QEMU:-qemu-system-aarch64}" -M virt -cpu "${CPU:-neoverse-n1}" \
			-smp 1 -m 512 "${CLOCK[@]}" -nic none -display none -monitor none -serial stdio \
			-no-reboot -pidfile "$GUEST/pid" -kernel "${KERNEL:-$BUILD/arm64/kernel}" -initrd "$BUILD/arm64/initrd" \
			-append 'console=ttyAMA0 quiet panic=-1 cryptomgr.notests' || true
		printf '\n@ended\n'
	) <>"$GUEST/in" 1<>"$GUEST/out" 2>&1 3>&- 4>&- 7>&- & # Not 7, which QEMU would make non-blocking.
	PATIENCE=90 await_verdict >"$GUEST/booted"
}

# guest_shell LINE. Its stdout and stderr come back together.
guest_shell() {
	[ -d "$GUEST" ] || { mkdir "$GUEST" && mkfifo "$GUEST/in" "$GUEST/out"; }
	{
		[ -e "$GUEST/booted" ] || boot_guest || return
		printf '%s\n' "$1" 1<>"$GUEST/in"
		await_verdict
	} 7<>"$GUEST/out"
}

guest() {
	guest_shell "${*@Q}"
}

machine() {
	guest machine "$1"
}

fetch_profile() {
	guest_shell 'cat out.json' >out.json
}

# Runs it in the guest, and brings out.json back if it wrote one.
perforate() {
	local status=0
	rm -f out.json
	guest_shell "rm -f out.json; perforate ${*@Q}" || status=$?
	[[ $status = 250 || " $* " != *' -o out.json '* ]] || fetch_profile || rm out.json
	return $status
}

measure() {
	perforate -q --engine="${ENGINE:-patch}" -e page-faults -o out.json "$@"
}

# Counts instructions into out.json. With jumps, the stubs read the counter themselves.
count() {
	user_access 1
	perforate -q --engine="${ENGINE:-patch}" -e instructions -o out.json "$@"
}

user_access() {
	guest_shell "echo $1 >/proc/sys/kernel/perf_user_access"
}

# A region from one label of a fixture to another, named after the first.
between() {
	aarch64-linux-gnu-nm "$PROGRAMS/$1" | awk -v from="$2" -v to="$3" '{ at[$3] = $1 }
		END { print "--region=" from "=0x" at[from] "-0x" at[to] }'
}

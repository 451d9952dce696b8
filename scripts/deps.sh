#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing for some of: build, package, test, test-fresh, test-real,
# test-arm64, bench, lint.
set -eu

perf_package() {
	if grep -qi '^ID=ubuntu' /etc/os-release; then echo perf:linux-tools-generic; else echo perf:linux-perf; fi
}

# A word is a package, or COMMAND:PACKAGE where any copy of the command on PATH will do.
packages_for() {
	case $1 in
	package) echo dpkg-dev libbz2-dev git bats jq ;;
	build)
		echo cc:gcc libc6-dev make pkg-config libelf-dev libdw-dev libpfm4-dev libcapstone-dev libjansson-dev \
			libiberty-dev libstb-dev libutf8proc-dev liblzma-dev libzstd-dev zlib1g-dev
		;;
	test)
		echo libcmocka-dev libzydis-dev libbenchmark-dev git bats jq g++ clang lld gfortran go:golang-go rustc:rustc musl-tools gdb strace sqlite3 dwz \
			xz-utils libdebuginfod1 python3 python3-jsonschema mpiexec.mpich:mpich util-linux procps man-db tmux \
			zsh fish llvm-dwp:llvm setcap:libcap2-bin \
			dot:graphviz callgrind_annotate:valgrind zstd "$(perf_package)"
		# Where a release has no package of this version, the tests of BOLT skip.
		! apt-cache show bolt-19 >/dev/null 2>&1 || echo llvm-bolt-19:bolt-19
		# Ubuntu has Chromium only as a snap, so there the tests of the HTML page skip.
		grep -qi '^ID=ubuntu' /etc/os-release || echo chromium:chromium
		;;
	test-fresh) echo debootstrap debian-archive-keyring git ;;
	test-real)
		echo bats jq procps util-linux javac:default-jdk-headless node:nodejs python3 nginx redis-server redis-tools \
			openssh-client perl git xz-utils gdb libc6-dbg sqlite3 curl
		apt-cache depends python3-minimal 2>/dev/null | sed -n 's/.*Depends: \(python3\.[0-9]*\)-minimal/lib\1-testsuite/p'
		;;
	test-arm64)
		echo bats jq cpio qemu-system-aarch64:qemu-system-arm aarch64-linux-gnu-g++:g++-aarch64-linux-gnu
		;;
	bench)
		echo hyperfine jq sqlite3 python3 g++ clang go:golang-go uftrace bpftrace ltrace time valgrind zstd \
			lua5.4 redis-server redis-tools "$(perf_package)"
		;;
	fuzz | fuzz-short) echo clang libclang-rt-dev g++ ;;
	lint)
		echo clang clang-format clang-tidy shellcheck tsc:node-typescript libcmocka-dev libzydis-dev g++
		# For the headers of the other architecture.
		case $(uname -m) in
		aarch64) echo gcc-x86-64-linux-gnu libc6-dev-amd64-cross ;;
		*) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross ;;
		esac
		;;
	*)
		echo "deps.sh: unknown group '$1'; the groups are build, package, test, test-fresh, test-real, test-arm64, bench and lint" >&2
		exit 2
		;;
	esac
}

is_installed() {
	case $1 in
	*:*) command -v "${1%%:*}" >/dev/null ;;
	*) dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed' ;;
	esac
}

wanted=
for group; do
	wanted="$wanted $(packages_for "$group")"
done
if ! command -v apt-get >/dev/null; then
	# shellcheck disable=SC2086 # A package a word.
	exec "$(dirname "$0")/deps_elsewhere.sh" $wanted
fi

set --
for word in $wanted; do
	is_installed "$word" || set -- "$@" "${word#*:}"
done
[ $# -gt 0 ] || exit 0

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}
echo "Installing: $*"
as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null

#!/usr/bin/env bash
# Runs a shell command on the committed tree, in a minimal Debian that debootstrap makes. It has make and nothing else
# of the project's needs, so it shows what a new user meets.
# Usage: scripts/fresh_root.sh RELEASE COMMAND
#   DEBIAN_ROOT    a folder in which the root is kept, and from which it is reused; otherwise it is temporary
#   DEBIAN_MIRROR  where packages come from; otherwise from where this machine's apt gets Debian's
set -euo pipefail

fail() {
	echo "fresh_root.sh: $*" >&2
	exit 1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

configured_mirror() {
	# shellcheck disable=SC2016 # apt expands it.
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p
}

create_root() {
	local mirror=${DEBIAN_MIRROR:-$(configured_mirror)}
	[ -n "$mirror" ] || fail "this machine's apt knows no mirror of Debian; name one in DEBIAN_MIRROR"
	echo "Making a root of Debian $release in $root"
	# debootstrap mounts too.
	as_root unshare --mount debootstrap --variant=minbase --include=make "$release" "$root" "$mirror" >/dev/null ||
		fail "debootstrap cannot make '$release' from $mirror; check the release's name, or set DEBIAN_MIRROR"
	# No package may start a daemon, which would outlive the root.
	printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d"
	echo "$release" | as_root tee "$marker" >/dev/null
}

# The mounts end with the namespace. Unlike chroot, pivot_root leaves the tests free to make user namespaces.
run_in_root() {
	as_root unshare --mount sh -es "$root" "$1" 3<&0 <<-'END'
		mount --bind "$1" "$1"
		cd "$1"
		mount -t proc proc proc
		mount --rbind /sys sys
		mount --rbind /dev dev
		cp -L --remove-destination /etc/hosts /etc/resolv.conf etc
		PATH=/usr/sbin:/usr/bin:/sbin:/bin
		pivot_root . mnt
		umount --lazy /mnt
		cd /perforate
		exec env -i HOME=/root LANG=C.UTF-8 PATH="$PATH" sh -c "$2" <&3 3<&-
	END
}

[[ $# = 2 && -n $1 ]] || fail 'name a release of Debian, as in: make test-fresh RELEASE=trixie'
release=$1
cd "$(dirname "$0")/.."
git rev-parse --quiet --verify HEAD >/dev/null || fail 'this tests the last commit, so it needs a clone of the repository'

if [ -n "${DEBIAN_ROOT:-}" ]; then
	root=$(realpath -m "$DEBIAN_ROOT")
else
	root=$(mktemp -d -t perforate-root.XXXXXX)
	trap 'as_root rm -rf --one-file-system "$root"' EXIT
	chmod 755 "$root"
fi

marker=$root/etc/perforate-root
if [ -z "$(ls -A "$root" 2>/dev/null)" ]; then
	create_root
elif [ "$(cat "$marker" 2>/dev/null)" != "$release" ]; then
	fail "$root is not a finished root of $release; set DEBIAN_ROOT to a new folder"
fi

as_root rm -rf --one-file-system "$root/perforate"
git archive --prefix=perforate/ HEAD | as_root tar -x -C "$root"
run_in_root "$2"

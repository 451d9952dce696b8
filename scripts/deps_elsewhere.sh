#!/bin/sh
# Names the packages to install where there is no apt. The arguments are deps.sh's words for Debian.
set -eu

# Debian, Fedora, Arch: all that building needs.
names='
gcc              gcc                    gcc
libc6-dev        glibc-devel            glibc
make             make                   make
pkg-config       pkgconf-pkg-config     pkgconf
libelf-dev       elfutils-libelf-devel  libelf
libdw-dev        elfutils-devel         libelf
libpfm4-dev      libpfm-devel           libpfm
libcapstone-dev  capstone-devel         capstone
libjansson-dev   jansson-devel          jansson
libutf8proc-dev  utf8proc-devel         libutf8proc
libiberty-dev    binutils-devel         binutils
libstb-dev       stb_ds-devel           stb
liblzma-dev      xz-devel               xz
libzstd-dev      libzstd-devel          zstd
zlib1g-dev       zlib-devel             zlib
'

if command -v dnf >/dev/null; then
	column=2 installer='dnf install'
elif command -v pacman >/dev/null; then
	column=3 installer='pacman -S --needed'
else
	column=0 installer=
fi

known='' others=''
for word; do
	name=$(echo "$names" | awk -v debian="${word#*:}" -v column=$column 'column && $1 == debian { print $column }')
	case "$known " in
	*" ${name:-?} "*) ;;
	*) if [ -n "$name" ]; then known="$known $name"; else others="$others ${word#*:}"; fi ;;
	esac
done
echo 'deps.sh: this is not Debian or Ubuntu, so nothing was installed' >&2
[ -z "$known" ] || echo "  to build, run: sudo $installer$known" >&2
[ -z "$others" ] || echo "  install the equivalents of Debian's:$others" >&2

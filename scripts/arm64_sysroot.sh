#!/usr/bin/env bash
# Unpacks Debian's arm64 libraries into FOLDER/sysroot, and its kernel to FOLDER/kernel. They come from this machine's
# apt sources, through a private apt state, so nothing is installed and root is not needed.
# Usage: scripts/arm64_sysroot.sh FOLDER
set -euo pipefail

packages=(libc6-dev libelf-dev libdw-dev libpfm4-dev libcapstone-dev libjansson-dev libiberty-dev libstb-dev liblzma-dev
	libzstd-dev zlib1g-dev libutf8proc-dev libcmocka-dev libstdc++6 busybox-static)
kernel=${ARM64_KERNEL:-linux-image-cloud-arm64}

mkdir -p "$1"
cd "$1"
rm -rf apt sysroot kernel
mkdir -p apt/lists/partial apt/archives/partial sysroot
touch apt/status
cat >apt/config <<-END
	APT::Architecture "arm64";
	#clear APT::Architectures;
	APT::Architectures { "arm64"; };
	APT::Install-Recommends "false";
	APT::Sandbox::User "$(id -un)";
	Acquire::Languages "none";
	Debug::NoLocking "true";
	Dir::Cache "$PWD/apt";
	Dir::Cache::pkgcache "pkgcache.bin";
	Dir::State::Lists "$PWD/apt/lists";
	Dir::State::status "$PWD/apt/status";
	Dir::State::extended_states "$PWD/apt/extended_states";
	#clear APT::Update::Pre-Invoke;
	#clear APT::Update::Post-Invoke;
	#clear APT::Update::Post-Invoke-Success;
END

# A source that has nothing for arm64 may fail; what matters is whether another has the packages.
apt-get -c apt/config -qq update || true
image=$(apt-cache -c apt/config depends "$kernel" 2>/dev/null | awk '$1 == "Depends:" && /linux-image/ { print $2 }') || true
if [ -z "$image" ]; then
	echo "arm64_sysroot.sh: this machine's apt sources have no $kernel for arm64; the guest needs Debian's" >&2
	exit 1
fi
apt-get -c apt/config -qq -y --download-only install "${packages[@]}"
(cd apt && apt-get -c config -qq download "$image")

printf '%s\n' apt/archives/*.deb | xargs -I{} dpkg-deb --extract {} sysroot
# An absolute link would lead to this machine's own libraries.
find sysroot -type l -lname '/*' | while read -r link; do
	ln -sfnr "sysroot$(readlink "$link")" "$link"
done
# The kernel comes last, as it tells make that all is there.
dpkg-deb --fsys-tarfile apt/linux-image*.deb | tar -xO --wildcards './boot/vmlinuz-*' >apt/kernel
mv apt/kernel kernel
rm -rf apt

#!/usr/bin/env bats
# Each way to install, used as a stranger would: outside the checkout. Nothing is installed on this machine.
load ../e2e/helpers

# Unoptimised, to be quick.
build() {
	make -s -j"$(nproc)" BUILD=build CFLAGS='-O0 -pipe -Werror' -C "$@"
}

setup_file() {
	make -s -C "$ROOT" dist BUILD="$BATS_FILE_TMPDIR" >/dev/null
	tar -C "$BATS_FILE_TMPDIR" -xf "$BATS_FILE_TMPDIR"/perforate-*.tar.gz
	SOURCES=$(echo "$BATS_FILE_TMPDIR"/perforate-*/)
	export SOURCES
	# A git that fails shows that none is needed.
	mkdir "$BATS_FILE_TMPDIR/no-git"
	ln -s /bin/false "$BATS_FILE_TMPDIR/no-git/git"
	PATH=$BATS_FILE_TMPDIR/no-git:$PATH build "$SOURCES" all dist >/dev/null
	echo 'void step(void) {} int main(void) { for (int i = 0; i < 7; i++) step(); }' |
		gcc -x c -static -o "$PROGRAMS/steps" -
}

# measures COMMAND...: the main job, then --count and annotate, which needs capstone.
measures() {
	cp "$PROGRAMS/steps" .
	"$@" -q -r step -o out.json ./steps
	counted step 7
	holds 'r("step").events.time.total != null'
	[ "$(uname -m)" = x86_64 ] || return 0 # Only there does --count work.
	"$@" -q --count -r step -o out.json ./steps
	# push, mov, nop, pop, ret; Ubuntu's gcc adds endbr64.
	holds 'r("step").events.instructions.total | . == 7 * 5 or . == 7 * 6'
	run -0 "$@" annotate out.json
	says '%rsp, %rbp'
}

@test "the tarball installs, measures, and uninstalls without a trace" {
	build "$SOURCES" install PREFIX="$PWD/prefix"
	measures prefix/bin/perforate
	ls prefix/share/{man/man1/perforate.1,bash-completion/completions/perforate,zsh/site-functions/_perforate} \
		prefix/share/{fish/vendor_completions.d/perforate.fish,doc/perforate/docs/install.md}
	build "$SOURCES" uninstall PREFIX="$PWD/prefix"
	[ -z "$(find prefix ! -type d)" ]
}

@test "the tarball makes itself again, byte for byte" {
	cmp "$BATS_FILE_TMPDIR"/perforate-*.tar.gz "$SOURCES"/build/perforate-*.tar.gz
}

@test "the package measures, and depends on the libraries that are loaded late" {
	need dpkg-shlibdeps
	package=$SOURCES/$(build "$SOURCES" deb)
	run -0 dpkg-deb --field "$package" Depends
	says libpfm4 libcapstone libdw1 libjansson4
	dpkg-deb --extract "$package" root
	measures root/usr/bin/perforate
	ls root/usr/share/{doc/perforate/copyright,man/man1/perforate.1.gz,zsh/vendor-completions/_perforate}
}

@test "a clone installs and measures" {
	[ -e "$ROOT/.git" ] || skip_for_machine 'its copy of the sources is not a git repository'
	git clone -q --depth 1 "file://$ROOT" clone
	build clone install PREFIX="$PWD/prefix"
	rm -rf clone
	measures prefix/bin/perforate
}

# In the test's folder as the root, with nothing but /proc.
in_empty_root() {
	mkdir -p proc
	unshare --map-root-user --mount sh -c 'mount --rbind /proc proc && exec unshare --root=. "$@"' sh "$@"
}

@test "the static file measures where there is nothing else" {
	build "$SOURCES" static
	cp "$SOURCES/build/static/perforate" .
	unshare --map-root-user --mount true || skip_for_machine 'mount namespaces are not permitted'
	measures in_empty_root /perforate
}

@test "the static file has libpfm in it, and says what it cannot do" {
	build "$SOURCES" static
	static=$SOURCES/build/static/perforate
	if [ "$(uname -m)" = x86_64 ]; then
		LIBPFM_FORCE_PMU=skl run "$static" --dry-run -e INST_RETIRED:NO_SUCH_MASK true
		says 'libpfm says'
	fi
	run "$static" doctor
	says debuginfod 'a static perforate cannot use it'
	strip -o stripped "$PROGRAMS/steps"
	run -125 "$static" -r step ./stripped
	says 'cannot use debuginfod'
	iconv -t UTF-16 "$DATA/profile-v1.json" >utf16.json
	run -125 "$static" report utf16.json
	says 'UTF-16, which a static perforate cannot convert'
}

@test "every library in the static file has its notice, and a row in the manual" {
	need dpkg-query
	build "$SOURCES" static
	names=$(sed -n 's/^=* .*, from the source package \([a-z]*\).*/\1/p' "$SOURCES/build/static/LICENSES.txt")
	output=$names says glibc elfutils libpfm capstone libiberty
	for name in $names; do
		grep -qi "^| .*${name#lib}" "$ROOT/docs/install.md" || fail "docs/install.md does not list $name"
	done
}

# deps_with INSTALLER: `make deps` on a system that has this one and no apt.
deps_with() {
	mkdir "$1"
	ln -s "$(command -v awk)" "$(command -v dirname)" "$1"
	ln -s /bin/false "$1/$1"
	PATH=$PWD/$1 "$ROOT/scripts/deps.sh" build
}

@test "make deps has a Fedora and an Arch name for all that building needs" {
	run -0 deps_with dnf
	says 'sudo dnf install gcc' libpfm-devel
	omits equivalents
	run -0 deps_with pacman
	says 'sudo pacman -S --needed gcc' ' libelf libpfm '
	omits equivalents
	run -0 deps_with apk
	says equivalents libpfm4-dev
}

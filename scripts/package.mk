# Installing and packaging; the Makefile includes this. docs/install.md describes the targets.

VERSION := $(shell sed -n 's/.*define PERFORATE_VERSION "\(.*\)"/\1/p' lib/*/*.h)
BASH_COMPLETIONS ?= $(PREFIX)/share/bash-completion/completions
ZSH_COMPLETIONS ?= $(PREFIX)/share/zsh/site-functions
FISH_COMPLETIONS ?= $(PREFIX)/share/fish/vendor_completions.d
PACKAGE_DEPS := $(if $(filter deb static test-install,$(MAKECMDGOALS)),package) $(filter test-fresh,$(MAKECMDGOALS))
SCRIPTS += scripts/completions/perforate.bash $(wildcard tests/install/*.bats)

.PHONY: install uninstall dist deb static test-install test-fresh

install: $(BUILD)/perforate
	install -D -m 755 $< "$(DESTDIR)$(PREFIX)/bin/perforate"
	install -D -m 644 docs/perforate.1 "$(DESTDIR)$(PREFIX)/share/man/man1/perforate.1"
	install -D -m 644 scripts/completions/perforate.bash "$(DESTDIR)$(BASH_COMPLETIONS)/perforate"
	install -D -m 644 scripts/completions/_perforate "$(DESTDIR)$(ZSH_COMPLETIONS)/_perforate"
	install -D -m 644 scripts/completions/perforate.fish "$(DESTDIR)$(FISH_COMPLETIONS)/perforate.fish"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/perforate" LICENSE README.md
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/perforate/docs" docs/*.md docs/*.json docs/*.png

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/perforate" "$(DESTDIR)$(PREFIX)/share/man/man1/perforate.1" \
		"$(DESTDIR)$(BASH_COMPLETIONS)/perforate" "$(DESTDIR)$(ZSH_COMPLETIONS)/_perforate" \
		"$(DESTDIR)$(FISH_COMPLETIONS)/perforate.fish"
	rm -rf "$(DESTDIR)$(PREFIX)/share/doc/perforate"

dist:
	@scripts/dist.sh $(BUILD) $(VERSION)

# Debian's zsh looks for packages' completions in a folder of its own.
deb: $(BUILD)/perforate
	@rm -rf $(BUILD)/deb
	@umask 022 && $(MAKE) -s install DESTDIR=$(BUILD)/deb/debian/perforate PREFIX=/usr \
		ZSH_COMPLETIONS=/usr/share/zsh/vendor-completions
	@CC="$(CC)" scripts/deb.sh $(BUILD) $(VERSION)

# Only the files that ask how libraries are reached differ in the static build. The rest come from the usual archive.
STATIC_SOURCES := $(shell grep -l 'include "base/library.h"' $(LIB_SOURCES) $(CMD_SOURCES))
STATIC_OBJECTS := $(STATIC_SOURCES:%.c=$(BUILD)/static/%.o)

# The usual object is named for its list of headers.
$(STATIC_OBJECTS): $(BUILD)/static/%.o: %.c $(BUILD)/%.o
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -DPERFORATE_STATIC $(WARNINGS) $(PACKAGE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/static/perforate: $(STATIC_OBJECTS) $(filter-out $(STATIC_SOURCES:%.c=$(BUILD)/%.o),$(CMD_OBJECTS)) \
		$(BUILD)/libperforate.a
	$(CC) $(CFLAGS) $(LDFLAGS) -static -Wl,--strip-debug,-Map=$@.map -o $@ $^ -Wl,--start-group \
		$(shell $(PKG_CONFIG) --static --libs $(PACKAGES)) -liberty -lpfm -lcapstone -lm -pthread -Wl,--end-group

$(BUILD)/static/LICENSES.txt: scripts/licenses.sh $(BUILD)/static/perforate
	@$< $(BUILD)/static/perforate.map >$@.part
	@mv $@.part $@

static: $(BUILD)/static/LICENSES.txt

test-install: | $(AFTER_DEPS)
	@mkdir -p $(BUILD)
	@tests/run $(BUILD) tests/install/install.bats

# The README's two commands. It downloads a system, so CI leaves it out.
test-fresh: | $(AFTER_DEPS)
	@scripts/fresh_root.sh '$(RELEASE)' 'make deps demo && make deps test'

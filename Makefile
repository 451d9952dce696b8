# `make` builds build/perforate. See the README for the other targets.

PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef
# Scope guards and the tables of fields reach typed pointers through untyped ones, which -flto would otherwise reorder.
LANGUAGE := -std=gnu11 -fno-strict-aliasing -D_GNU_SOURCE -Ilib -Ilib/arch/$(ARCH)
COMMA := ,
PACKAGES := libdw libelf jansson libutf8proc liblzma libzstd zlib
# Deferred, so that `make deps demo` asks after the packages have been installed.
PACKAGE_FLAGS = $(shell $(PKG_CONFIG) --cflags $(PACKAGES))
LIBRARIES = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -lm -ldl -pthread

LIB_SOURCES := $(wildcard lib/*/*.c lib/report/*/*.c lib/arch/$(ARCH)/*.c)
CMD_SOURCES := $(wildcard cmd/*.c)
UNIT_SOURCES := $(wildcard tests/unit/*_test.c tests/unit/$(ARCH)/*_test.c)
# In the order in which they run.
PAGE_SCRIPTS := $(patsubst %,lib/report/html/page/%.js,data address parts names table charts flame detail calls code \
	gates rankings main)
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/lib/arch/$(ARCH)/loops.o $(BUILD)/page.o $(BUILD)/runtime_image.o
CMD_OBJECTS := $(CMD_SOURCES:%.c=$(BUILD)/%.o)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
STYLED := $(shell find cmd lib tests testdata scripts -name '*.[ch]' -o -name '*.cc' -o -name '*.js')
SCRIPTS := .ci/run $(wildcard scripts/*.sh scripts/bench/*.sh tests/run tests/pool.bash tests/e2e/*.bats tests/e2e/*.bash) \
	$(filter-out %.mk,$(wildcard tests/arm64/*))
SCRIPTS += tests/fuzz/run tests/support/interface.sh
SCRIPTS += $(wildcard tests/stress/*)
# Each architecture's files are linted as code for it, on any machine.
ONLY_aarch64 := $(wildcard lib/arch/aarch64/*.c testdata/aarch64/*.c tests/unit/aarch64/*.c)
ONLY_x86_64 := $(wildcard lib/arch/x86_64/*.c tests/unit/x86_64/*.c tests/support/step*.c) \
	$(wildcard scripts/bench/*.c) $(patsubst %,testdata/%.c,maze_walker pairs scanners scrambler stubs translated)

.PHONY: all deps demo test test-arm64 test-programs bench lint format clean
.SECONDARY:

all: $(BUILD)/perforate

# With -j, the other goals must wait for the packages.
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))

$(BUILD)/%.o: %.c Makefile | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(PACKAGE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/%.o: %.S Makefile | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/page.c: scripts/embed_page.sh lib/report/html/page/page.html lib/report/html/page/page.css $(PAGE_SCRIPTS) Makefile
	@mkdir -p $(@D)
	$(filter-out Makefile,$^) >$@.part
	@mv $@.part $@

$(BUILD)/page.o: $(BUILD)/page.c | $(AFTER_DEPS)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

include lib/patch/runtime/runtime.mk

# stb_ds's hash shifts into the sign bit.
$(BUILD)/lib/base/containers.o: LANGUAGE += -fwrapv

$(BUILD)/libperforate.a: $(LIB_OBJECTS)
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/perforate: $(CMD_OBJECTS) $(BUILD)/libperforate.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/libperforate.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

$(BUILD)/demo: testdata/demo.c | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(CC) -O2 -g -o $@ $<

deps:
	@scripts/deps.sh build $(PACKAGE_DEPS) $(filter test test-arm64 test-real bench lint fuzz fuzz-short,$(MAKECMDGOALS))

demo: $(BUILD)/perforate $(BUILD)/demo
	$(BUILD)/perforate -r build_index -r sort_words -r count_distinct -- $(BUILD)/demo

include tests/programs.mk

test: test-programs
	@tests/run $(BUILD)

$(BUILD)/arm64/kernel: scripts/arm64_sysroot.sh | $(AFTER_DEPS)
	$< $(@D)

# This machine's perforate is there to read the guest's profiles.
test-arm64: $(BUILD)/arm64/kernel $(BUILD)/perforate
	@$(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) -f tests/arm64/guest.mk BUILD=$(BUILD)/arm64 $(BUILD)/arm64/initrd
	@tests/arm64/run $(BUILD)

.PHONY: stress stress-short
stress stress-short: $(BUILD)/perforate
	@tests/stress/run $(BUILD) $(if $(filter %-short,$@),short,full)

bench: $(BUILD)/perforate
	@scripts/bench.sh $(BUILD)

include tests/fuzz/fuzz.mk
include tests/real/real.mk

# With its usual budget of paths, the analyser takes five times as long.
tidy = printf '%s\n' $(2) | xargs -P "$$(nproc)" -I{} clang-tidy --quiet {} -- --target=$(1)-linux-gnu \
	$(subst lib/arch/$(ARCH),lib/arch/$(1),$(LANGUAGE)) $(PACKAGE_FLAGS) -fno-caret-diagnostics \
	-Xclang -analyzer-config -Xclang max-nodes=20000

lint: | $(AFTER_DEPS)
	clang-format --dry-run --Werror $(STYLED)
	shellcheck -x $(SCRIPTS)
	scripts/check_layers.sh
	tsc --allowJs --checkJs --strict --noEmit --skipLibCheck --target es2020 $(PAGE_SCRIPTS)
	$(call tidy,$(ARCH),$(filter-out $(ONLY_aarch64) $(ONLY_x86_64),$(filter %.c,$(STYLED))))
	$(call tidy,x86_64,$(ONLY_x86_64))
	$(call tidy,aarch64,$(ONLY_aarch64))
	printf '%s\n' $(filter %.cc,$(STYLED)) | \
		xargs -P "$$(nproc)" -I{} clang-tidy --quiet {} -- -std=gnu++17 -fno-caret-diagnostics

format:
	clang-format -i $(STYLED)

include scripts/package.mk

clean:
	rm -rf $(BUILD)

-include $(wildcard $(LIB_OBJECTS:.o=.d) $(CMD_OBJECTS:.o=.d) $(UNIT_TESTS:=.d) $(BUILD)/tests/support/*.d)

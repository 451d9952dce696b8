# Cross-builds the guest's file system: busybox, perforate, the unit tests and the fixtures. `make test-arm64` runs it.

SYSROOT := $(abspath $(BUILD))/sysroot
override CC := aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)
override CXX := aarch64-linux-gnu-g++
override AR := aarch64-linux-gnu-ar
override CFLAGS := -O2 -Werror
override CPPFLAGS :=
override LDFLAGS :=
override PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config

include Makefile

BIN := $(BUILD)/programs
ARM := testdata/aarch64
PROTECTED := -mbranch-protection=standard

# fixture NAME, SOURCES, FLAGS
define fixture
FIXTURES += $(BIN)/$(1)
$(BIN)/$(1): $(2) $(wildcard testdata/*.h $(ARM)/*.inc) tests/arm64/guest.mk
	@mkdir -p $(BIN)
	$(if $(filter %.cc,$(2)),$(CXX),$(CC)) -D_GNU_SOURCE -O2 -g -pthread -o $$@ $(2) $(3)
endef

COMMA := ,
$(foreach name,basic flow ifunc loader no_stops processes server shares signals slow_calls,$(eval $(call fixture,$(name),testdata/$(name).c)))
$(foreach name,nested relative exclusive,$(eval $(call fixture,$(name),$(ARM)/$(name).S)))
$(eval $(call fixture,counted,$(ARM)/counted.c $(ARM)/nested.S))
$(eval $(call fixture,stubs,$(ARM)/stubs.c $(ARM)/nested.S $(ARM)/registers.S))
$(eval $(call fixture,no_stops-static,testdata/no_stops.c,-static -Wl$(COMMA)--no-warnings))
$(eval $(call fixture,values,testdata/values.c testdata/values_other.c,$(PROTECTED)))
$(eval $(call fixture,values-O0,testdata/values.c testdata/values_other.c,-O0 $(PROTECTED)))
$(eval $(call fixture,values-c++,testdata/values.cc))
$(eval $(call fixture,waits,testdata/guarded.c))
$(eval $(call fixture,throws,testdata/no_stops.cc))
$(eval $(call fixture,machine,tests/support/machine.c))
$(eval $(call fixture,shapes,testdata/shapes.cc))
$(eval $(call fixture,flow-static,testdata/flow.c,-static -fexceptions))
$(eval $(call fixture,libplugin.so,testdata/plugin.c,-shared -fPIC -Wl$(COMMA)--version-script=testdata/plugin.map))
$(eval $(call fixture,libshares.so,testdata/shares.c,-shared -fPIC -DFIXTURE_LIBRARY))
$(eval $(call fixture,flow-protected,testdata/flow.c,$(PROTECTED)))
$(eval $(call fixture,slow_calls-protected,testdata/slow_calls.c,$(PROTECTED)))
$(eval $(call fixture,shapes-protected,testdata/shapes.cc,$(PROTECTED)))
$(eval $(call fixture,guarded,$(ARM)/guarded.S,-nostdlib -static -Wl$(COMMA)-z$(COMMA)force-bti))

SHARED := ld-linux-aarch64 $(addprefix lib,c m gcc_s stdc++ dw elf z zstd lzma bz2 pfm capstone jansson utf8proc cmocka)
LOADED = $(wildcard $(foreach folder,lib usr/lib,$(SHARED:%=$(SYSROOT)/$(folder)/aarch64-linux-gnu/%.so.*) \
	$(SYSROOT)/$(folder)/aarch64-linux-gnu/lib*-0.*.so))
# iconv loads these, for profiles that are not in UTF-8.
GCONV := usr/lib/aarch64-linux-gnu/gconv
GUEST_DATA := $(wildcard testdata/*.json testdata/*.txt)

$(BUILD)/initrd: $(BUILD)/perforate $(UNIT_TESTS) $(FIXTURES) $(GUEST_DATA) tests/arm64/init tests/arm64/attach.sh $(BUILD)/kernel
	@rm -rf $(BUILD)/root
	@mkdir -p $(addprefix $(BUILD)/root/,bin dev etc lib proc sys testdata tmp unit $(GCONV))
	@cp $(BUILD)/perforate $(FIXTURES) tests/arm64/attach.sh $(wildcard $(SYSROOT)/bin/busybox $(SYSROOT)/usr/bin/busybox) $(BUILD)/root/bin
	@cp $(UNIT_TESTS) $(BUILD)/root/unit
	@cp -P $(LOADED) $(BUILD)/root/lib
	@cp $(addprefix $(SYSROOT)/$(GCONV)/,gconv-modules UTF-16.so UTF-32.so) $(BUILD)/root/$(GCONV)
	@cp $(GUEST_DATA) $(BUILD)/root/testdata
	@cp tests/arm64/init $(BUILD)/root
	@ln -s busybox $(BUILD)/root/bin/sh
	@chmod -R a+rX $(BUILD)/root
	cd $(BUILD)/root && find . | cpio --quiet -o -H newc -R 0:0 >../initrd.part
	@mv $@.part $@

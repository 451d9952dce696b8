# The runtime is a file of its own, which perforate holds as bytes and copies into the program. It runs at any address,
# with no library and no vector register, so it takes none of the user's flags.

RUNTIME_SOURCES := $(addprefix lib/account/,sums.c endings.c activations.c threads.c sampled_calls.c details.c \
	group_keys.c slowest.c callers.c inner_log.c) lib/region/value_code.c \
	lib/meter/live_meter.c lib/meter/core_meter.c \
	$(wildcard lib/patch/runtime/*.c) lib/arch/$(ARCH)/registers.c lib/arch/$(ARCH)/runtime.S
RUNTIME_OBJECTS := $(RUNTIME_SOURCES:%=$(BUILD)/runtime/%.o)
accepted = $(shell $(CC) -Werror $(1) -S -o /dev/null -x c /dev/null 2>/dev/null && echo $(1))
# The program may have the direction flag set, which x86's string instructions would obey.
RUNTIME_FLAGS_x86_64 = -fcf-protection=none $(call accepted,-mstringop-strategy=libcall)
# Only the tiny model has no adrp, which would tie the code to its place in a page. x18 holds the way out.
RUNTIME_FLAGS_aarch64 = -mcmodel=tiny -ffixed-x18 -mno-outline-atomics -mbranch-protection=none
RUNTIME_FLAGS = -O2 -ffreestanding -fPIE -fvisibility=hidden -mgeneral-regs-only -fno-stack-protector -fno-jump-tables \
	-fno-asynchronous-unwind-tables -fomit-frame-pointer -ffunction-sections -fdata-sections -U_FORTIFY_SOURCE \
	-D__NO_INLINE__ -DIN_RUNTIME $(call accepted,-fno-tree-loop-distribute-patterns) $(RUNTIME_FLAGS_$(ARCH))

$(BUILD)/runtime/%.o: % Makefile lib/patch/runtime/runtime.mk | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(filter -Werror,$(CFLAGS)) $(RUNTIME_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/runtime/runtime: lib/patch/runtime/runtime.ld $(RUNTIME_OBJECTS)
	$(CC) -nostdlib -pie -Wl,--no-dynamic-linker,--gc-sections,--build-id=none,-z,max-page-size=64,-T,$< -o $@ $(RUNTIME_OBJECTS)

$(BUILD)/runtime_image.c: $(BUILD)/runtime/runtime
	{ echo '_Alignas(8) const unsigned char runtime_image[] = {'; od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g'; \
		echo '};'; } >$@.part
	@mv $@.part $@

$(BUILD)/runtime_image.o: $(BUILD)/runtime_image.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

-include $(wildcard $(RUNTIME_OBJECTS:.o=.d))

# The programs that the tests need beside perforate.

# These single-step x86 code.
TEST_PROGRAMS_x86_64 := $(BUILD)/perforate-stepped $(BUILD)/step_counter

# For tests only: perforate over a PMU that is not there.
SIMULATED_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/simulated/*.c))
$(BUILD)/perforate-simulated: $(CMD_OBJECTS) $(SIMULATED_OBJECTS) $(BUILD)/libperforate.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(patsubst %,-Wl$(COMMA)--wrap=%,arch_run_empty_calls \
		reads_are_costly sched_setaffinity syscall waitpid \
		$(addprefix kernel_,open_event enable_group read_group close_event setting folder))
-include $(wildcard $(SIMULATED_OBJECTS:.o=.d))

$(BUILD)/perforate-stepped: $(CMD_OBJECTS) $(BUILD)/tests/support/stepped_pmu.o $(BUILD)/libperforate.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(patsubst %,-Wl$(COMMA)--wrap=%,task_resume reads_are_costly \
		arch_run_empty_calls arch_evict $(addprefix kernel_,open_event enable_group read_group setting folder))

$(BUILD)/step_counter: $(BUILD)/tests/support/step_counter.o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcapstone

test-programs: $(BUILD)/perforate $(BUILD)/perforate-simulated $(TEST_PROGRAMS_$(ARCH)) $(UNIT_TESTS)

$(BUILD)/tests/unit/x86_64/tables_test: LIBRARIES += -lZydis
$(BUILD)/tests/unit/counters_test $(BUILD)/tests/unit/liveness_test: LIBRARIES += \
	$(patsubst %,-Wl$(COMMA)--wrap=kernel_%,open_event enable_group read_group close_event)

# Real programs under perforate; the Makefile includes this. docs/install.md describes the target.

SCRIPTS += $(wildcard tests/real/*.bats tests/real/*.bash) tests/real/run

.PHONY: test-real
test-real: $(BUILD)/perforate
	@tests/real/run $(BUILD) $(ONLY)

# The benchmarks of docs/dev/performance.md, and their load generator.

LOAD_SOURCES := $(wildcard tests/bench/load/*.c tests/sim/*.c) tests/unit/scenarios/evidence.c \
	tests/unit/built_in_catalog.c

$(BUILD)/sim/fd-load: $(LOAD_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/obj/libfaultd.a
	$(call link,$(CFLAGS))

test-programs: $(BUILD)/sim/fd-load

# For each process, so that one that runs away fails before the machine does.
BENCH_MEMORY_GB ?= 10

.PHONY: bench
bench: ## Measure speed and memory against the targets; ONLY="idle fleet" picks benchmarks
	$(Q)deploy/deps.sh install build bench
	$(Q)$(MAKE) -j$(JOBS) test-programs
	$(Q)FAULTD_BUILD=$(abspath $(BUILD)) nice prlimit --data=$$(($(BENCH_MEMORY_GB) << 30)) \
		$(PYTHON) -B -m tests.bench.run $(ONLY)

# Unit tests: one Criterion program for each folder of tests/unit. End-to-end tests: pytest over the real programs.

JOBS ?= $(shell nproc)
SHARED ?= ../shared
SUITES := $(notdir $(patsubst %/,%,$(sort $(dir $(wildcard tests/unit/*/test_*.c)))))
TEST_SUPPORT := $(wildcard tests/unit/*.c tests/sim/*.c)
export ASAN_OPTIONS := abort_on_error=1
export UBSAN_OPTIONS := print_stacktrace=1

$(BUILD)/obj/tests/%.o $(BUILD)/san/tests/%.o: WARNINGS := -Wall

$(BUILD)/san/libtests.a: $(TEST_SUPPORT:%.c=$(BUILD)/san/%.o)
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) qcsT $@ $^

suite_objects = $(patsubst %.c,$(BUILD)/san/%.o,$(wildcard tests/unit/$(1)/*.c))
$(BUILD)/unit/%: $$(call suite_objects,$$*) $(BUILD)/san/libtests.a $(BUILD)/san/libfaultd.a
	@mkdir -p $(@D)
	$(Q)$(CC) $(SANITIZE) $(LDFLAGS) $^ -lcriterion $(LIBS) -o $@

.PHONY: test test-unit test-e2e test-system test-programs conformance

test: ## Install missing packages, then run the unit, scenario and end-to-end tests
	$(Q)deploy/deps.sh install build test
	$(Q)$(MAKE) -j$(JOBS) test-programs $(SUITES:%=$(BUILD)/unit/%)
	$(Q)$(MAKE) test-unit test-e2e

test-unit: $(SUITES:%=unit-%) ## Run the Criterion suites; `make unit-NAME` runs tests/unit/NAME alone

unit-%: $(BUILD)/unit/%
	$(Q)$(RUNNER) $< $(ARGS)

# These tests mostly wait for daemons, so more of them run side by side than there are cores.
# A file stays with one worker, or each would start that file's clusters again.
E2E_WORKERS ?= 4

# Fragments add the stand-in programs that end-to-end tests need as prerequisites of test-programs.
test-programs: all

test-e2e: test-programs ## Run the end-to-end tests; ARGS goes to pytest
	$(Q)FAULTD_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q -n $(E2E_WORKERS) --dist loadfile tests/e2e $(ARGS)

test-system: test-programs ## Run the slow checks, as root: browser, packages, systemd, namespaces
	$(Q)deploy/deps.sh install system
	$(Q)FAULTD_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q tests/system $(ARGS)

conformance: test-programs ## Score the programs on the reference material in SHARED (../shared)
	$(Q)FAULTD_BUILD=$(abspath $(BUILD)) FAULTD_SHARED=$(abspath $(SHARED)) \
		$(PYTHON) -m pytest -q -s tests/conformance $(ARGS)

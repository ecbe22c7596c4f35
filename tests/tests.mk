# Unit tests: one Criterion program for each folder of tests/unit. End-to-end tests: pytest over the real programs.

JOBS ?= $(shell nproc)
SHARED ?= ../shared
SUITES := $(notdir $(patsubst %/,%,$(sort $(dir $(wildcard tests/unit/*/test_*.c)))))
TEST_SUPPORT := $(wildcard tests/unit/*.c tests/sim/*.c)
SANITIZER ?= address
export ASAN_OPTIONS := abort_on_error=1:quarantine_size_mb=32
export UBSAN_OPTIONS := print_stacktrace=1

$(BUILD)/obj/tests/%.o $(BUILD)/san/tests/%.o: WARNINGS := -Wall

$(BUILD)/san/libtests.a: $(TEST_SUPPORT:%.c=$(BUILD)/san/%.o)
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) qcsT $@ $^

suite_objects = $(patsubst %.c,$(BUILD)/san/%.o,$(wildcard tests/unit/$(1)/*.c))
$(BUILD)/unit/%: $$(call suite_objects,$$*) $(BUILD)/san/libtests.a $(BUILD)/san/libfaultd.a
	$(call link,$(SANITIZE),-lcriterion)

# With two shared runtimes, GCC's UndefinedBehaviorSanitizer ignores log_path, and a daemon's report would go unseen.
$(BUILD)/san/bin/% $(BUILD)/san/sim/%: LDFLAGS += $(if $(findstring clang,$(CC)),,-static-libasan -static-libubsan)

.PHONY: test test-unit test-e2e test-system test-programs sanitized-programs conformance

test: ## Install missing packages, then run the unit, scenario and end-to-end tests
	$(Q)deploy/deps.sh install build test
	$(Q)$(MAKE) -j$(JOBS) sanitized-programs $(SUITES:%=$(BUILD)/unit/%)
	$(Q)$(MAKE) test-unit test-e2e

test-unit: $(SUITES:%=unit-%) ## Run the Criterion suites; `make unit-NAME` runs tests/unit/NAME alone

unit-%: $(BUILD)/unit/%
	$(Q)$(RUNNER) $< $(ARGS)

# These tests often wait for daemons, so one more runs than there are cores. More would raise the load and save little.
# A file stays with one worker, or each would start that file's clusters again.
E2E_WORKERS ?= $(shell echo $$(($(JOBS) + 1)))
# The files that wait longest start first, so that none is left running alone at the end.
E2E_FIRST := simulated_jobs alerts silent_hangs driver_access
E2E ?= $(E2E_FIRST) $(filter-out $(E2E_FIRST),$(patsubst tests/e2e/test_%.py,%,$(wildcard tests/e2e/test_*.py)))
# To see all of a leak's stack, through GLib, set this to fast_unwind_on_malloc=0.
E2E_ASAN_OPTIONS ?=

# The programs as they are shipped, and under sanitizers. Fragments add the stand-ins that tests need to both.
test-programs: all
sanitized-programs: $(PROGRAMS:%=$(BUILD)/san/bin/%)

test-e2e: sanitized-programs ## Run the end-to-end tests under sanitizers; E2E="alerts offline" picks files
	$(Q)ASAN_OPTIONS=$(ASAN_OPTIONS):$(E2E_ASAN_OPTIONS) \
		FAULTD_BUILD=$(abspath $(BUILD)/san) FAULTD_SANITIZER=$(SANITIZER) $(PYTHON) -m pytest -q -n $(E2E_WORKERS) \
		--dist loadfile $(E2E:%=tests/e2e/test_%.py) $(ARGS)

SYSTEM ?= tests/system
test-system: test-programs ## Run the slow checks, as root: browser, packages, systemd, namespaces
	$(Q)deploy/deps.sh install system
	$(Q)FAULTD_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q $(SYSTEM) $(ARGS)

conformance: test-programs ## Score the programs on the reference material in SHARED (../shared)
	$(Q)FAULTD_BUILD=$(abspath $(BUILD)) FAULTD_SHARED=$(abspath $(SHARED)) \
		$(PYTHON) -m pytest -q -s tests/conformance $(ARGS)

# What is linked into the programs under test, and the tests under other instruments than AddressSanitizer. Each
# instrument has the tree compiled into a folder of its own.

STAND_INS := $(patsubst %,$(BUILD)/san/tests/sanitizers/%.o,keyword_cache $(if $(filter thread,$(SANITIZER)),glib_threads))
$(PROGRAMS:%=$(BUILD)/san/bin/%) $(SUITES:%=$(BUILD)/unit/%) $(BUILD)/san/sim/planted: $(STAND_INS)
export FAULTD_KEYWORD_CACHE := $(abspath $(BUILD)/san/tests/sanitizers)

$(BUILD)/san/sim/planted: $(BUILD)/san/tests/sanitizers/planted.o
	$(call link,$(SANITIZE))

sanitized-programs: $(BUILD)/san/sim/planted
$(BUILD)/san/bin/fd-agent: $(BUILD)/san/tests/sanitizers/children.o

# The end-to-end files that give the threads most to do. Criterion cannot start under ThreadSanitizer, which keeps for
# itself the addresses at which Criterion shares memory with each test.
THREADED_E2E ?= $(filter $(E2E),simulated_jobs alerts driver_library agent_delivery agent_logs aggregator_durability \
	aggregator_jobs aggregator_workers offline sanitizers)
WITH_TSAN := BUILD=$(BUILD)/tsan SANITIZER=thread SANITIZE='-O1 -g1 -fsanitize=thread'
export TSAN_OPTIONS := atexit_sleep_ms=0:history_size=4:suppressions=$(abspath tests/sanitizers/threads.supp)

.PHONY: test-threads coverage

test-threads: ## Run the threaded code under ThreadSanitizer; THREADED_E2E="alerts offline" picks files of tests/e2e
	$(Q)deploy/deps.sh install build test
	$(Q)$(MAKE) -j$(JOBS) $(WITH_TSAN) sanitized-programs
	$(Q)$(MAKE) $(WITH_TSAN) test-e2e E2E='$(THREADED_E2E)'

coverage: ## Run the unit and end-to-end tests under gcov, and print the share of lines run in each folder
	$(Q)deploy/deps.sh install coverage
	$(Q)[ ! -d $(BUILD)/coverage ] || find $(BUILD)/coverage -name '*.gcda' -delete
	$(Q)$(MAKE) BUILD=$(BUILD)/coverage SANITIZER=none SANITIZE='-O0 --coverage -fprofile-update=atomic' test
	$(Q)$(MAKE) coverage-report

coverage-report:
	$(Q)gcovr -j$(JOBS) $(SOURCE_DIRS:%=--filter %/) --html-details $(BUILD)/coverage/html/ \
		--csv $(BUILD)/coverage/files.csv $(BUILD)/coverage/san
	$(Q)awk -F, -f tests/sanitizers/coverage.awk $(BUILD)/coverage/files.csv | sort
	@echo "Line by line: $(BUILD)/coverage/html/coverage_details.html"

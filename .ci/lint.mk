# Linters. `make lint-c FILES="a.c b.h"` checks only those files.

tracked = $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $(1) 2>/dev/null))
FILES ?= $(call tracked,'*.c' '*.h')
C_FILES = $(filter %.c,$(FILES))
PYTHON_FILES = $(call tracked,'*.py')

.PHONY: format lint lint-quick lint-slow lint-c lint-format lint-tidy lint-cppcheck lint-includes lint-symbols \
	lint-shell lint-python lint-ansible

lint: lint-quick lint-slow ## Run every linter
lint-quick: lint-format lint-includes lint-symbols lint-shell lint-python lint-ansible lint-translations ## Run all but clang-tidy and cppcheck
lint-slow: lint-tidy lint-cppcheck
lint-c: lint-format lint-slow

format: ## Format the C files
	$(Q)clang-format -i $(FILES)

lint-format:
	$(Q)clang-format --dry-run --Werror $(FILES)

# The analyser spends most of its time on the few functions whose paths it cannot exhaust. Its own limit is 225000.
ANALYZER_NODES ?= 25000
lint-tidy: $(PROTO_HEADERS)
	$(Q)printf '%s\n' $(C_FILES) | xargs -r -P$(JOBS) -I{} \
		clang-tidy --quiet {} -- $(DIALECT) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)

lint-cppcheck:
	$(Q)printf '%s\n' $(filter-out tests/%,$(C_FILES)) | xargs -r cppcheck --quiet --error-exitcode=1 -j$(JOBS) \
		--enable=warning,performance,portability --inline-suppr --std=c11 --library=posix --library=gnu -I. \
		--include=.ci/cppcheck.h

lint-includes: ## Check the order of includes, circles, purity and type names; needs no build
	$(Q)$(PYTHON) .ci/structure.py

# The programs share one archive, in which the linker would silently take the first of two equal names.
lint-symbols: $(BUILD)/obj/libfaultd.a
	$(Q)! nm --defined-only --extern-only $< | awk 'NF == 3 { print "defined twice: " $$3 }' | sort | uniq -d | grep .

lint-shell:
	$(Q)shellcheck -x .ci/run $(call tracked,'*.sh' '*.bash')

lint-ansible:
	$(Q)cd deploy/ansible && ansible-lint --offline -q faultd.yml roles </dev/null 2>&1

lint-python:
	$(Q)$(PYTHON) -m flake8 $(PYTHON_FILES)
	$(Q)$(PYTHON) -m mypy --explicit-package-bases $(PYTHON_FILES)

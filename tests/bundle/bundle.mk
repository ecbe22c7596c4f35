# The end-to-end tests on the programs of the bundle's tarballs, under glibc 2.28.

NATIVE := $(shell uname -m)

.PHONY: test-bundle test-arm test-arm-e2e test-source-install

# The bundle of one processor and the stand-ins for it. The locks let test runs side by side ask for them.
trial-%:
	@mkdir -p $(PORTABLE)
	+$(Q)flock $(PORTABLE)/downloads.lock $(MAKE) --silent bundle-downloads $(MAN_PAGES) $(ANSIBLE_FILES) $(CARRIED_FILES)
	+$(Q)flock $(PORTABLE)/$*.lock sh -c '$(MAKE) $(parallel) bundle-$* && $(call portable_make,$*) trial'

ifdef PROCESSOR
.PHONY: trial
# These are for the private roots, which lack the libraries of the ordinary build.
PORTABLE_TOOLS := $(BUILD)/sim/fd-sim $(BUILD)/sim/fd-step
trial: $(BUILD)/trial/ready $(if $(filter $(NATIVE),$(PROCESSOR)),$(PORTABLE_TOOLS))
$(PORTABLE_TOOLS): $$(LINKED)

$(BUILD)/trial/ready: tests/bundle/unpack.sh $(OUTPUT)/$(PROCESSOR)/SHA256SUMS $(BUILD)/sim/libdcmi.so \
		$(BUILD)/sim/libsystemd.so.0
	$(Q)deploy/deps.sh install system-package
	$(Q)$< $(PROCESSOR) $(BUILD) $(OUTPUT)/$(PROCESSOR)/faultd-*.tar.gz && touch $@

$(BUILD)/sim/libsystemd.so.0: tests/bundle/libsystemd.c tests/bundle/libsystemd.map $(PROGRAMS:%=$(BUILD)/bin/%)
	@mkdir -p $(@D)
	$(Q)$(CC) -shared -fPIC -Wall $(WERROR) $< -Wl,--version-script=$(word 2,$^) -o $@ $$($(PROCESSOR)-linux-gnu-nm -u \
		$(filter $(BUILD)/bin/%,$^) | sed -nE '/sd_id128/d; s/.* (sd_\w+).*/-Wl,--defsym=\1=unsupported/p' | sort -u)

# For test-arm. CRITERION is a Debian root.
override SANITIZE := -O1 -idirafter $(CRITERION)/usr/include
$(SUITES:%=$(BUILD)/unit/%): $(BUILD)/unit/%: $$(call suite_objects,$$*) $(BUILD)/san/libtests.a $$(LINKED) \
		$(BUILD)/obj/libfaultd.a
	$(Q)mkdir -p $(@D) && $(CC) $(filter-out $(STAND_INS),$^) $(LIBS) -Wl,--no-gc-sections \
		-L$(CRITERION)/usr/lib/aarch64-linux-gnu -lcriterion -o $@
endif

# The stand-in for libsystemd tells systemd nothing.
bundle_e2e = $(Q)FAULTD_BUILD=$(abspath $(PORTABLE)/$(1)/trial) $(2) $(PYTHON) -m pytest -q -n $(3) --dist loadfile \
	--deselect tests/e2e/test_agent_delivery.py::test_systemd_hears $(E2E:%=tests/e2e/test_%.py) $(ARGS)

test-bundle: E2E := $(filter-out sanitizers installed_files,$(E2E))
test-bundle: test-programs trial-$(NATIVE) ## Run the end-to-end tests on the bundle's programs, under glibc 2.28
	$(call bundle_e2e,$(NATIVE),GCONV_PATH=$(abspath $(PORTABLE)/$(NATIVE)/trial/system/usr/lib64/gconv),$(E2E_WORKERS))

test-arm-e2e: E2E := agent_delivery aggregator_jobs driver_library fault_reports
test-arm-e2e: test-programs trial-aarch64 ## Run end-to-end tests on the bundle's aarch64 programs, under qemu
	$(call bundle_e2e,aarch64,tests/bundle/emulated.sh $(PORTABLE)/aarch64/trial/system,$(JOBS))

# Criterion needs Debian's glibc, and the sanitizers are too slow under emulation. So is the simulator, which plays one
# scenario for each kind of evidence. The suites take turns, because Criterion names its socket by a pid that is the
# same in each one's namespace.
ARM_SCENARIOS ?= ai-core-fault,host-hang,port-down,rank-killed,tls-differs,wrong-operator,restart-beside-healthy-job
test-arm: trial-aarch64 ## Run the unit tests on the bundle's aarch64 objects, under qemu; as root
	+$(Q)root=$$(deploy/root.sh create bookworm --variant=extract --architectures=arm64 \
		--include=libcriterion-dev,libsystemd0,libgcc-s1) && \
	$(call portable_make,aarch64) CRITERION=$$root PAGE_BYTES=4096 \
		RUNNER="flock $(PORTABLE)/unit.lock tests/bundle/emulated.sh $$root" SCENARIOS=$(ARM_SCENARIOS) test-unit

test-source-install: test-programs ## Install from a clone in a clean Debian 12, as install.md says; as root
	$(Q)$(MAKE) test-system SYSTEM=tests/bundle/test_source_install.py

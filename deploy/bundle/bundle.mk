# `make bundle`: programs that need only glibc 2.28, and their packages. The tree is compiled once for each processor,
# by a make of its own whose BUILD is build/portable/PROCESSOR.

PROCESSORS := x86_64 aarch64
PORTABLE := $(BUILD)/portable
ANSIBLE_FILES := $(patsubst deploy/ansible/%,$(BUILD)/bundle/%,$(shell find deploy/ansible -type f))
# For a site that has nothing but the bundle.
CARRIED_FILES := $(addprefix $(BUILD)/bundle/,$(MANUAL) $(shell find deploy/kubernetes -type f))

.PHONY: bundle bundle-downloads $(PROCESSORS:%=bundle-%)

bundle: ## Write tarballs, RPMs and debs for x86-64 and aarch64 into build/bundle; bundle-aarch64 makes one set
	$(Q)deploy/deps.sh install build bundle $(foreign_compilers)
	$(Q)$(MAKE) $(parallel) $(PROCESSORS:%=bundle-%)

parallel = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
foreign_compilers = $(addprefix cross-,$(filter-out $(shell uname -m),$(or $*,$(PROCESSORS))))
portable_make = $(MAKE) $(parallel) BUILD=$(PORTABLE)/$(1) PROCESSOR=$(1) OUTPUT=$(BUILD)/bundle

$(PROCESSORS:%=bundle-%): bundle-%: $(PORTABLE)/%/libraries/NOTICES $(MAN_PAGES) $(ANSIBLE_FILES) $(CARRIED_FILES)
	+$(Q)$(call portable_make,$*) packages

$(ANSIBLE_FILES): $(BUILD)/bundle/%: deploy/ansible/%
	$(Q)install -D -m 644 $< $@

$(CARRIED_FILES): $(BUILD)/bundle/%: %
	$(Q)install -D -m 644 $< $@

bundle-downloads: $(PORTABLE)/downloaded

$(PORTABLE)/downloaded: deploy/bundle/download.sh deploy/bundle/libraries.txt
	$(Q)deploy/deps.sh install build bundle
	$(Q)$< $(@D) && touch $@

$(PORTABLE)/%/libraries/NOTICES: deploy/bundle/libraries.sh $(PORTABLE)/downloaded
	$(Q)deploy/deps.sh install bundle $(foreign_compilers)
	$(Q)rm -rf $(PORTABLE)/$*
	$(Q)$< $(PORTABLE) $*

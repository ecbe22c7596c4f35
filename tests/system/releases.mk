# The released programs, from the project's own history, for the tests of upgrades. Unoptimised only to save time.
$(BUILD)/releases/%/build/bin/fdctl:
	@mkdir -p $(BUILD)/releases/$*
	$(Q)git archive $* | tar -x -C $(BUILD)/releases/$*
	$(Q)env -u MAKEFLAGS $(MAKE) -s -C $(BUILD)/releases/$* -j$(JOBS) BUILD=build CFLAGS=-O0 WERROR= all >/dev/null

.PHONY: chaos
chaos: test-programs ## Run 200 seeded chaos rounds, as root; ARGS='--seed N' repeats one
	$(Q)deploy/deps.sh install test system
	$(Q)FAULTD_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m tests.chaos.run $(ARGS)

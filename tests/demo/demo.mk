.PHONY: demo
demo: ## Install missing packages, then diagnose two simulated jobs: a silent hang, and a port that goes down
	$(Q)deploy/deps.sh install build demo
	$(Q)$(MAKE) -j$(JOBS) all sim
	$(Q)FAULTD_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m tests.demo.show

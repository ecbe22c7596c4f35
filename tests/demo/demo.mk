.PHONY: demo
demo: ## Install missing packages, then diagnose a simulated 32-rank job in which a port goes down
	$(Q)deploy/deps.sh install build demo
	$(Q)$(MAKE) -j$(JOBS) all sim
	$(Q)FAULTD_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m tests.demo.port_down

.PHONY: bench-push
bench-push: all sim $(BUILD)/sim/libdcmi.so ## Time a fault that the driver pushes to a webhook
	$(Q)FAULTD_BUILD=$(abspath $(BUILD)) $(PYTHON) -m tests.bench.push $(ARGS)

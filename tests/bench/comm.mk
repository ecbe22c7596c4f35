.PHONY: bench-comm
bench-comm: $(BUILD)/bin/fdctl ## Measure fdctl comm on 64 ranks x 5,000 operators (keeps 0.5 GB in build/bench)
	$(Q)deploy/deps.sh install bench-comm
	$(Q)$(PYTHON) -m tests.bench.comm $< $(BUILD)/bench/comm

# The engine alone, with no daemon around it.

$(BUILD)/sim/fd-engine-bench: $(BUILD)/obj/tests/bench/engine/main.o $(BUILD)/obj/libfaultd.a
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

test-programs: $(BUILD)/sim/fd-engine-bench

.PHONY: bench-engine
bench-engine: $(BUILD)/sim/fd-engine-bench ## Measure a verdict on a large job, and the memory of one that restarts
	$(Q)$< $(ONLY)

# The simulator's program. It is for tests and the demo, so it stays out of build/bin.

$(BUILD)/sim/fd-sim: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/sim/*.c tests/sim/cli/*.c)) $(BUILD)/obj/libfaultd.a
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

.PHONY: sim
sim: $(BUILD)/sim/fd-sim ## Build the cluster simulator, build/sim/fd-sim

test-programs: sim

# The simulator's program. It is for tests and the demo, so it stays out of build/bin.

SIM_SOURCES := $(wildcard tests/sim/*.c tests/sim/cli/*.c)

$(BUILD)/sim/fd-sim: $(SIM_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/obj/libfaultd.a
	$(call link,$(CFLAGS))

$(BUILD)/san/sim/fd-sim: $(SIM_SOURCES:%.c=$(BUILD)/san/%.o) $(BUILD)/san/libfaultd.a
	$(call link,$(SANITIZE))

.PHONY: sim
sim: $(BUILD)/sim/fd-sim ## Build the cluster simulator, build/sim/fd-sim

test-programs: sim
sanitized-programs: $(BUILD)/san/sim/fd-sim

# Runs one step of a scheduler, so that a test need not wait for the aggregator's next try or inspection.

$(BUILD)/sim/fd-step: $(BUILD)/obj/tests/act/step.o $(BUILD)/obj/libfaultd.a
	$(call link,$(CFLAGS))

$(BUILD)/san/sim/fd-step: $(BUILD)/san/tests/act/step.o $(BUILD)/san/libfaultd.a
	$(call link,$(SANITIZE))

test-programs: $(BUILD)/sim/fd-step
sanitized-programs: $(BUILD)/san/sim/fd-step

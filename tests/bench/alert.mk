# Without sanitizers, which make a thousand jobs take many minutes.
HEALTHY_JOBS_SOURCES := $(wildcard tests/sim/*.c) $(addprefix tests/unit/scenarios/,test_alerts.c playback.c evidence.c scenario_run.c)
$(BUILD)/bench/healthy-jobs: $(HEALTHY_JOBS_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/obj/libfaultd.a
	$(call link,$(CFLAGS),-lcriterion)

.PHONY: bench-alert
bench-alert: test-programs $(BUILD)/bench/healthy-jobs ## Time faults to a webhook, and look for alerts in 1,000 healthy jobs
	$(Q)HEALTHY_JOBS=1000 $(BUILD)/bench/healthy-jobs --filter 'alerts/healthy*'
	$(Q)FAULTD_BUILD=$(abspath $(BUILD)) $(PYTHON) -m tests.bench.alert $(ARGS)

# Without sanitizers, which make a thousand jobs take many minutes.
HEALTHY_JOBS_SOURCES := $(wildcard tests/sim/*.c) $(addprefix tests/unit/scenarios/,test_alerts.c playback.c evidence.c scenario_run.c)
$(BUILD)/bench/healthy-jobs: $(HEALTHY_JOBS_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/obj/libfaultd.a
	$(call link,$(CFLAGS),-lcriterion)

.PHONY: check-alerts
check-alerts: $(BUILD)/bench/healthy-jobs ## Look for alerts in 1,000 healthy jobs
	$(Q)HEALTHY_JOBS=1000 $< --filter 'alerts/healthy*'

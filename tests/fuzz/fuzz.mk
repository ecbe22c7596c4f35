# libFuzzer programs, one for each file of tests/fuzz/targets. What they find is kept under build/fuzz.

FUZZ_SECONDS ?= 60
FUZZERS := $(notdir $(basename $(wildcard tests/fuzz/targets/*.c)))
FUZZ_FLAGS := $(SANITIZE) -fsanitize=fuzzer-no-link

$(eval $(call flavour,fuzz/obj,fuzz/bin,$$(FUZZ_FLAGS)))
$(BUILD)/fuzz/%: CC := clang
$(BUILD)/fuzz/%: WARNINGS := -w

$(BUILD)/fuzz/%-fuzzer: $(BUILD)/fuzz/obj/tests/fuzz/targets/%.o $(BUILD)/fuzz/obj/tests/fuzz/harness.o \
		$(BUILD)/fuzz/obj/tests/unit/live_rig.o $(BUILD)/fuzz/obj/libfaultd.a
	$(call link,$(SANITIZE) -fsanitize=fuzzer)

$(BUILD)/fuzz-plogs: $(BUILD)/sim/fd-sim
	$(Q)for scenario in $$($< list | grep -v 'run only' | cut -d' ' -f1); do \
		$< write $$scenario -o $@/$$scenario --servers 4 >/dev/null || exit; done

$(BUILD)/fuzz-parsed: $(BUILD)/bin/fdctl
	$(Q)rm -rf $@ && mkdir -p $@
	$(Q)$< parse -i tests/e2e/reports/chip-heartbeat-lost/worker-0 -o $@ >/dev/null

$(BUILD)/sim/batch-seeds: $(patsubst %.c,$(BUILD)/obj/%.o,tests/fuzz/batch_seeds.c tests/unit/scenarios/evidence.c \
		tests/unit/built_in_catalog.c \
		$(wildcard tests/sim/*.c)) $(BUILD)/obj/libfaultd.a
	$(call link,$(CFLAGS))

$(BUILD)/fuzz-batches: $(BUILD)/sim/batch-seeds
	$(Q)rm -rf $@ && mkdir -p $@ && $< $@

FUZZ_SEEDS_batch := $(BUILD)/fuzz-batches
FUZZ_SEEDS_plog := $(BUILD)/fuzz-plogs
FUZZ_SEEDS_event_file := $(BUILD)/fuzz-parsed
FUZZ_SEEDS_text := tests/e2e/reports

.PHONY: fuzz
fuzz: ## Fuzz each parser for FUZZ_SECONDS (60); `make fuzz-NAME` runs tests/fuzz/targets/NAME.c alone
	$(Q)deploy/deps.sh install fuzz
	$(Q)$(MAKE) $(FUZZERS:%=fuzz-%)

$(FUZZERS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%-fuzzer $$(FUZZ_SEEDS_$$*)
	@mkdir -p $(BUILD)/fuzz/$*-corpus
	$(Q)G_SLICE=always-malloc G_DEBUG=fatal-warnings $< -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=10 \
		-verbosity=0 -print_final_stats=1 -artifact_prefix=$(BUILD)/fuzz/$*- \
		$(BUILD)/fuzz/$*-corpus $(FUZZ_SEEDS_$*) $(wildcard tests/fuzz/seeds/$*)

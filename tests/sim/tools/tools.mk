# The stand-in for the driver's library.

$(BUILD)/sim/libdcmi.so $(BUILD)/san/sim/libdcmi.so: tests/sim/tools/libdcmi.c
	@mkdir -p $(@D)
	$(Q)$(CC) -std=gnu11 -D_GNU_SOURCE -Wall $(WERROR) $(CFLAGS) $(LDFLAGS) -shared -fPIC $< -pthread -ldl -o $@

test-programs: $(BUILD)/sim/libdcmi.so
sanitized-programs: $(BUILD)/san/sim/libdcmi.so

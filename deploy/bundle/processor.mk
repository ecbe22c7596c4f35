# How the tree is compiled and packaged for one PROCESSOR of the bundle. bundle.mk runs this make.

LINKED := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard deploy/bundle/linked/*.c))

override CC := $(BUILD)/libraries/cc
override AR := $(PROCESSOR)-linux-gnu-ar
override CFLAGS := -O2 -fPIE -fstack-protector-strong -fstack-clash-protection -D_FORTIFY_SOURCE=2
override LIBRARY_CFLAGS := $(addprefix -isystem $(BUILD)/libraries/include/,cjson hs libsmartcols)
override LIBS := @deploy/bundle/link-flags @$(BUILD)/libraries/p11-kit-flags

$(PROGRAMS:%=$(BUILD)/bin/%): $(LINKED)

# All of faultd's own code in a program, for those who link it with other builds of the libraries.
$(PROGRAMS:%=$(BUILD)/relink/%.o): $(BUILD)/relink/%.o: $$(addprefix $(BUILD)/obj/,$$(ENTRY_$$*:.c=.o)) $(LINKED) \
		$(BUILD)/obj/libfaultd.a
	$(Q)mkdir -p $(@D) && $(CC) -r -nostdlib $^ -o $@

$(BUILD)/py-spy/fetched: deploy/bundle/py-spy.sh $(BUILD)/py-spy.setting
	$(Q)$< $(PROCESSOR) $(@D) $(PY_SPY) && touch $@

PY_SPY := $(PY_SPY_$(PROCESSOR))
MAINTAINER ?= $(shell git log -1 --format='%an <%ae>' 2>/dev/null)
# So that the packages of a later commit are an upgrade.
RELEASE ?= $(or $(shell TZ=UTC git log -1 --format=%cd --date=format-local:%Y%m%d%H%M%S 2>/dev/null),1)

# A file that changes when a variable does.
SETTING_py-spy := $(PY_SPY)
SETTING_release := $(RELEASE)
$(BUILD)/%.setting: FORCE
	$(Q)echo '$(SETTING_$*)' | cmp -s - $@ || echo '$(SETTING_$*)' >$@

.PHONY: packages FORCE
packages: $(OUTPUT)/$(PROCESSOR)/SHA256SUMS

PACKAGED := $(foreach name,$(PROGRAMS),$(foreach pair,$(INSTALLED_$(name)),$(call source_of,$(pair))))
$(OUTPUT)/$(PROCESSOR)/SHA256SUMS: $(PACKAGED) $(PROGRAMS:%=$(BUILD)/relink/%.o) $(BUILD)/py-spy/fetched \
		$(BUILD)/release.setting $(shell find deploy/bundle -type f)
	@echo "  PACK $(@D)"
	$(Q)MAINTAINER="$(MAINTAINER)" deploy/bundle/package.sh $(BUILD) $(@D) $(PROCESSOR) $(VERSION)-$(RELEASE)

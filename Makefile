# Builds the three programs into build/bin. `make help` lists the targets.
# Test, lint and packaging rules live beside their files, in the *.mk fragments included at the end.

-include local.mk

VERSION := $(shell cat VERSION)
BUILD ?= build
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

LIBRARIES := glib-2.0 libpcre2-8 libuv libprotobuf-c libsystemd libcjson yajl libhs sqlite3 libmicrohttpd libcurl smartcols gnutls \
	libzstd libxxhash libarchive
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null))
LIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null) -lnng -lcsv -ldl -lm -pthread

DIALECT = -std=gnu11 -D_GNU_SOURCE -DFAULTD_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen $(LIBRARY_CFLAGS)
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef -Wpointer-arith \
	-Wwrite-strings $(WERROR)
# Line numbers are all that a report needs, and compile a fifth faster than -g.
SANITIZE := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
Q := $(if $(V),,@)

# link(flags, further libraries): the recipe that links a program from its prerequisites.
link = $(Q)mkdir -p $(@D) && $(CC) $(1) $(LDFLAGS) $^ $(2) $(LIBS) -o $@

SOURCE_DIRS := common agent aggregator fdctl
SOURCES := $(sort $(shell find $(SOURCE_DIRS) -name '*.c'))
PROTOS := $(wildcard proto/*.proto)
PROTO_HEADERS := $(PROTOS:%.proto=$(BUILD)/gen/%.pb-c.h)
EMBEDDED_DIRS := $(sort $(shell find $(SOURCE_DIRS) -type d \( -name data -o -name assets \)))
GENERATED := $(PROTO_HEADERS:.h=.c) $(EMBEDDED_DIRS:%=$(BUILD)/gen/%.embed.c) $(BUILD)/gen/build_date.c \
	$(BUILD)/gen/mo.embed.c

# A program is its entry files plus what they use from one archive of everything else.
ENTRY_fd-agent := $(wildcard agent/main.c)
ENTRY_fd-aggregator := $(wildcard aggregator/main.c)
ENTRY_fdctl := $(wildcard fdctl/*.c)
PROGRAMS := $(foreach name,fd-agent fd-aggregator fdctl,$(if $(ENTRY_$(name)),$(name)))
ARCHIVED := $(filter-out $(foreach name,$(PROGRAMS),$(ENTRY_$(name))),$(SOURCES)) $(GENERATED)

.PHONY: all clean help check-deps
all: $(PROGRAMS:%=$(BUILD)/bin/%) ## Build fd-agent, fd-aggregator and fdctl into build/bin, and their man pages

check-deps:
	$(Q)deploy/deps.sh check build

$(BUILD)/gen/proto/%.pb-c.c $(BUILD)/gen/proto/%.pb-c.h: proto/%.proto | check-deps
	@mkdir -p $(BUILD)/gen
	$(Q)protoc-c --c_out=$(BUILD)/gen $<

$(BUILD)/gen/%.embed.c: common/embed.sh % $$(wildcard $$*/*)
	@mkdir -p $(@D)
	$(Q)common/embed.sh $* >$@

# Set SOURCE_DATE_EPOCH for a reproducible build.
$(BUILD)/gen/build_date.c: $(SOURCES)
	@mkdir -p $(@D)
	$(Q)date -u -d "@$${SOURCE_DATE_EPOCH:-$$(date +%s)}" '+const char build_date[] = "%F";' >$@

# flavour(object folder, program folder, flags): the rules for one way of compiling the tree.
define flavour
$(BUILD)/$(1)/%.o: %.c $(PROTO_HEADERS) VERSION
	@mkdir -p $$(@D)
	$(if $(V),,@echo "  CC  $(1) $$<")
	$(Q)$$(CC) $$(DIALECT) $$(CPPFLAGS) $$(WARNINGS) $(3) -MMD -MP -c $$< -o $$@

$(BUILD)/$(1)/libfaultd.a: $(ARCHIVED:%.c=$(BUILD)/$(1)/%.o)
	$(Q)rm -f $$@ && $$(AR) qcsT $$@ $$^

$(PROGRAMS:%=$(BUILD)/$(2)/%): $(BUILD)/$(2)/%: $$$$(addprefix $(BUILD)/$(1)/,$$$$(ENTRY_$$$$*:.c=.o)) \
		$(BUILD)/$(1)/libfaultd.a
	$$(call link,$(3))
endef
$(eval $(call flavour,obj,bin,$$(CFLAGS)))
$(eval $(call flavour,san,san/bin,$$(SANITIZE)))

compile_commands.json: $(PROTO_HEADERS) ## Write the compilation database for editors (needs bear)
	bear -- $(MAKE) --always-make all

clean: ## Remove everything built
	rm -rf $(BUILD)

help: ## List the targets
	@grep -hE '^[a-z_.-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 24

include po/po.mk tests/tests.mk $(wildcard tests/*/*.mk tests/sim/*/*.mk) deploy/install.mk \
	deploy/bundle/$(if $(PROCESSOR),processor,bundle).mk .ci/lint.mk
-include $(shell find $(addprefix $(BUILD)/,obj san fuzz/obj) -name '*.d' -type f 2>/dev/null)

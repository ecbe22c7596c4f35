# Installing. install-NAME installs one program with its files; the packages are made from those.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions

# The man pages are made from what the programs print for --help. The programs of a bundle may be for another
# processor, so its make, in build/portable/PROCESSOR, takes the pages of the ordinary build.
MAN_DIR := $(BUILD)/$(if $(PROCESSOR),../../)man
MAN_PAGES := $(addprefix $(MAN_DIR)/,fd-agent.8 fd-aggregator.8 fdctl.1)

ifndef PROCESSOR
all: $(MAN_PAGES)

$(MAN_PAGES): deploy/man/page.sh deploy/man/roff.awk $(BUILD)/bin/$$(basename $$(@F))
	$(Q)mkdir -p $(@D) && $< $(lastword $^) $(subst .,,$(suffix $@)) >$@
endif

# It is installed in the layout of the source, so that its links work.
MANUAL := README.md README.zh.md CHANGELOG.md $(wildcard docs/*.md docs/*.png docs/dev/*.md)

# SOURCE:DESTINATION pairs.
INSTALLED_fd-agent := $(BUILD)/bin/fd-agent:$(BINDIR)/fd-agent \
	$(MAN_DIR)/fd-agent.8:$(DATADIR)/man/man8/fd-agent.8 \
	deploy/completion.bash:$(COMPLETIONDIR)/fd-agent \
	deploy/examples/agent.conf:$(DATADIR)/faultd/agent.conf \
	systemd/fd-agent.service:$(UNITDIR)/fd-agent.service
INSTALLED_fd-aggregator := $(BUILD)/bin/fd-aggregator:$(BINDIR)/fd-aggregator \
	$(MAN_DIR)/fd-aggregator.8:$(DATADIR)/man/man8/fd-aggregator.8 \
	deploy/completion.bash:$(COMPLETIONDIR)/fd-aggregator \
	deploy/examples/aggregator.conf:$(DATADIR)/faultd/aggregator.conf \
	deploy/prometheus/rules.yml:$(DATADIR)/faultd/prometheus/rules.yml \
	deploy/prometheus/prometheus.yml:$(DATADIR)/faultd/prometheus/prometheus.yml \
	deploy/slurm/scontrol-gate.sh:$(DATADIR)/faultd/slurm/scontrol-gate \
	systemd/fd-scontrol.socket:$(DATADIR)/faultd/slurm/fd-scontrol.socket \
	systemd/fd-scontrol@.service:$(DATADIR)/faultd/slurm/fd-scontrol@.service \
	deploy/grafana/faultd.json:$(DATADIR)/faultd/grafana/faultd.json \
	systemd/fd-aggregator.service:$(UNITDIR)/fd-aggregator.service \
	systemd/fd-aggregator.sysusers:$(PREFIX)/lib/sysusers.d/fd-aggregator.conf \
	systemd/fd-aggregator.tmpfiles:$(PREFIX)/lib/tmpfiles.d/fd-aggregator.conf
INSTALLED_fdctl := $(BUILD)/bin/fdctl:$(BINDIR)/fdctl \
	$(MAN_DIR)/fdctl.1:$(DATADIR)/man/man1/fdctl.1 \
	deploy/completion.bash:$(COMPLETIONDIR)/fdctl \
	deploy/slurm/epilog.sh:$(DATADIR)/faultd/slurm-epilog \
	deploy/slurm/check.sh:$(DATADIR)/faultd/slurm-check \
	$(foreach page,$(MANUAL),$(page):$(DATADIR)/doc/fdctl/$(page))

source_of = $(word 1,$(subst :, ,$(1)))
destination_of = "$(DESTDIR)$(word 2,$(subst :, ,$(1)))"

define install_file
$(Q)install -D -m $(if $(filter $(BUILD)/bin/% %.sh,$(source_of)),755,644) $(source_of) $(destination_of)
$(if $(filter %.service,$(source_of)),$(Q)sed -i 's|=/usr/bin/fd-|=$(BINDIR)/fd-|; s|=/usr/share/|=$(DATADIR)/|' \
	$(destination_of))

endef

.PHONY: install uninstall

install: $(PROGRAMS:%=install-%) ## Install under PREFIX (/usr/local), staged in DESTDIR

install-%: $(BUILD)/bin/% $$(filter $(MAN_DIR)/$$*.1 $(MAN_DIR)/$$*.8,$(MAN_PAGES))
	$(foreach pair,$(INSTALLED_$*),$(call install_file,$(pair)))

uninstall: ## Remove what make install put there; configuration and data stay
	$(Q)rm -f $(foreach name,$(PROGRAMS),$(foreach pair,$(INSTALLED_$(name)),$(call destination_of,$(pair))))
	$(Q)for folder in faultd/prometheus faultd/grafana faultd/slurm faultd doc/fdctl/docs/dev doc/fdctl/docs doc/fdctl; do \
		[ ! -d "$(DESTDIR)$(DATADIR)/$$folder" ] || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(DATADIR)/$$folder"; \
	done

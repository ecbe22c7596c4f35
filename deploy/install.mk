# Installing and packaging. install-NAME installs one program with its files; the packages are made from those.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions

# SOURCE:DESTINATION pairs.
INSTALLED_fd-agent := $(BUILD)/bin/fd-agent:$(BINDIR)/fd-agent \
	docs/man/fd-agent.8:$(DATADIR)/man/man8/fd-agent.8 \
	deploy/completion.bash:$(COMPLETIONDIR)/fd-agent \
	deploy/examples/agent.conf:$(DATADIR)/faultd/agent.conf \
	systemd/fd-agent.service:$(UNITDIR)/fd-agent.service
INSTALLED_fd-aggregator := $(BUILD)/bin/fd-aggregator:$(BINDIR)/fd-aggregator \
	docs/man/fd-aggregator.8:$(DATADIR)/man/man8/fd-aggregator.8 \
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
	docs/man/fdctl.1:$(DATADIR)/man/man1/fdctl.1 \
	deploy/completion.bash:$(COMPLETIONDIR)/fdctl \
	deploy/slurm/epilog.sh:$(DATADIR)/faultd/slurm-epilog \
	deploy/slurm/check.sh:$(DATADIR)/faultd/slurm-check \
	$(foreach page,$(wildcard docs/*.md),$(page):$(DATADIR)/doc/fdctl/$(notdir $(page)))

source_of = $(word 1,$(subst :, ,$(1)))
destination_of = "$(DESTDIR)$(word 2,$(subst :, ,$(1)))"

define install_file
$(Q)install -D -m $(if $(filter $(BUILD)/bin/% %.sh,$(source_of)),755,644) $(source_of) $(destination_of)
$(if $(filter %.service,$(source_of)),$(Q)sed -i 's|=/usr/bin/fd-|=$(BINDIR)/fd-|; s|=/usr/share/|=$(DATADIR)/|' \
	$(destination_of))

endef

.PHONY: install uninstall dist deb deb-arm test-arm

install: $(PROGRAMS:%=install-%) ## Install under PREFIX (/usr/local), staged in DESTDIR

install-%: $(BUILD)/bin/%
	$(foreach pair,$(INSTALLED_$*),$(call install_file,$(pair)))

uninstall: ## Remove what make install put there; configuration and data stay
	$(Q)rm -f $(foreach name,$(PROGRAMS),$(foreach pair,$(INSTALLED_$(name)),$(call destination_of,$(pair))))
	$(Q)for folder in faultd/prometheus faultd/grafana faultd/slurm faultd doc/fdctl; do \
		[ ! -d "$(DESTDIR)$(DATADIR)/$$folder" ] || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(DATADIR)/$$folder"; \
	done

dist: ## Write the last commit to build/faultd-VERSION.tar.gz, with the spec for rpmbuild -tb
	@mkdir -p $(BUILD)
	$(Q)sed 's/@VERSION@/$(VERSION)/' deploy/faultd.spec.in >$(BUILD)/faultd.spec
	$(Q)git archive --prefix=faultd-$(VERSION)/ --add-file=$(BUILD)/faultd.spec \
		-o $(BUILD)/faultd-$(VERSION).tar.gz HEAD

MAINTAINER ?= $(shell git log -1 --format='%an <%ae>' 2>/dev/null)
deb deb-arm: export MAINTAINER := $(MAINTAINER)

deb: ## Build the three Debian packages into build/deb
	$(Q)deploy/deps.sh install build deb
	$(Q)deploy/deb.sh $(BUILD)/deb

deb-arm: ## Cross-build the packages into build/arm64/deb, as root
	$(Q)deploy/cross.sh deploy/deb.sh build/arm64/deb --host-arch=arm64

# The sanitizers' shadow memory is too slow under emulation, so this tests the very objects that are in the packages.
# The emulator is slow, so the simulator plays one scenario for each kind of evidence.
ARM_SCENARIOS ?= ai-core-fault,host-hang,port-down,rank-killed,tls-differs,wrong-operator,restart-beside-healthy-job
test-arm: deb-arm ## Cross-build the unit tests and run them under qemu-user, as root
	$(Q)deploy/cross.sh make -j$(JOBS) BUILD=build/arm64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar \
		PKG_CONFIG=aarch64-linux-gnu-pkg-config SANITIZE=-O1 SCENARIOS=$(ARM_SCENARIOS) \
		TESTED_LIBRARY=build/arm64/deb/objects/obj/libfaultd.a test-unit

# The translations. Each file of po/zh has the messages of one part of the source.

PO_SOURCES_diagnose := $(filter aggregator/diagnose/%,$(SOURCES)) $(wildcard aggregator/diagnose/*/*.h) \
	$(filter aggregator/live/% aggregator/act/%,$(SOURCES)) aggregator/store/events.h $(wildcard agent/uplink/*.h)
PO_SOURCES_report := $(filter aggregator/report/% aggregator/alert/%,$(SOURCES)) fdctl/report.c fdctl/alerts.c \
	fdctl/report_print.c
PO_SOURCES_comm := $(filter fdctl/comm.c fdctl/comm/%,$(SOURCES))
PO_SOURCES_offline := $(filter fdctl/offline/% agent/parse/%,$(SOURCES)) fdctl/diag.c fdctl/parse.c \
	fdctl/single_diag.c $(wildcard fdctl/offline/*.h)
PO_SOURCES_fdctl := $(filter-out $(PO_SOURCES_report) $(PO_SOURCES_comm) $(PO_SOURCES_offline), \
	$(filter common/% fdctl/% aggregator/serve/%,$(SOURCES))) $(wildcard fdctl/*.h fdctl/api/*.h aggregator/report/*.h)
PO_SOURCES_page := $(wildcard aggregator/report/assets/*.js)
PO_SOURCES_comm_page := $(wildcard fdctl/comm/assets/*.js)
PO_FILES_programs := $(patsubst %,po/zh/%.po,diagnose report comm offline fdctl catalog)
PO_FILES_pages := $(patsubst %,po/zh/%.po,page comm_page)
PO_PARTS := $(basename $(notdir $(PO_FILES_programs) $(PO_FILES_pages)))

# Functions that translate a format themselves, and its place among their arguments.
PO_FORMATS := phrase:2 error_set:2 command_usage_error:1 request_fail:3 report_note:3 candidate_says:3 \
	candidate_says_of_rank:4 check_fail:3 check_fail_device:4 check_cannot_tell:2
XGETTEXT := xgettext --from-code=UTF-8 --no-location --no-wrap --force-po --package-name=faultd -k_ -kN_ -kNC_:1c,2 -kt \
	$(PO_FORMATS:%=-k%) $(PO_FORMATS:%=--flag=%:c-format) --flag=t:1:javascript-format

$(BUILD)/gen/mo/%.mo: $$(PO_FILES_$$*) | check-deps
	@mkdir -p $(@D)
	$(Q)msgcat --use-first --force-po $^ -o $(BUILD)/gen/$*.po
	$(Q)msgfmt --check-format --no-hash --endianness=little $(BUILD)/gen/$*.po -o $@

$(BUILD)/gen/mo.embed.c: $(BUILD)/gen/mo/programs.mo $(BUILD)/gen/mo/pages.mo common/embed.sh
	$(Q)cd $(@D) && $(abspath common/embed.sh) mo >$(@F)

$(BUILD)/pot/%.pot: $$(PO_SOURCES_$$*) po/po.mk
	@mkdir -p $(@D)
	$(Q)$(XGETTEXT) $(PO_SOURCES_$*) -o $@

$(BUILD)/pot/catalog.pot: po/catalog.sed $(wildcard common/catalog/data/*.faults)
	@mkdir -p $(@D)
	$(Q)sed -nEf $^ | $(XGETTEXT) --language=C - -o $@

.PHONY: update-po lint-translations
update-po: $(PO_PARTS:%=update-po-%) ## Add new messages to po/zh, to be translated, and remove unused ones
lint-translations: $(PO_PARTS:%=lint-po-%)

update-po-%: $(BUILD)/pot/%.pot
	$(Q)msgmerge --quiet --no-fuzzy-matching po/zh/$*.po $< | msgattrib --no-obsolete --no-wrap --force-po \
		| grep -v '^"POT-Creation-Date' >$(BUILD)/pot/$*.po
	$(Q)cp $(BUILD)/pot/$*.po po/zh/$*.po

# msgcmp fails on a message that is missing, empty or fuzzy, and warns of one that is unused. A format that a macro
# completes is extracted only up to its "%", and would never be found.
lint-po-%: $(BUILD)/pot/%.pot
	$(Q)! msgcmp --no-fuzzy-matching po/zh/$*.po $< 2>&1 | grep .
	$(Q)! grep -E '^msgid ".*[^%]%[0-9]*"$$' $<
	$(Q)msgmerge --quiet po/zh/$*.po $< | msgfmt --check-format - -o /dev/null
